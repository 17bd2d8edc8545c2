//! A directory that holds a root file system, seen as an image of one layer.

use std::path::Path;

use crate::oci::image::{Annotations, Config, Image, Layer, Opened};
use crate::oci::layer::{Compression, LayerWriter};
use crate::support::error::{Result, error};
use crate::support::path::ImagePath;
use crate::support::platform::Arch;
use crate::support::store::Store;
use crate::support::tree::{Origin, Scan, Tree};

const PROGRAM_DIRECTORIES: [&str; 2] = ["/bin", "/usr/bin"];

pub fn open(path: &Path, store: &Store) -> Result<Opened> {
    if !path.is_dir() {
        return Err(error!(NotFound, "there is no such directory"));
    }
    let scan = Scan { origin: &Origin::named("the base"), verbatim: true, skip: &|_| false };
    let tree = scan.read(path, &ImagePath::root())?;

    let writer = LayerWriter { store: store.clone(), compression: Compression::Gzip, mtime: 0 };
    let layer = Layer::from(&writer.write("of the base", &tree, None)?);

    let arch = architecture(&tree);
    let config = Config::empty(&arch.unwrap_or(Arch::host()).platform());
    let image = Box::new(Image::assemble(config, vec![layer], Annotations::new()));
    Ok(if arch.is_some() { Opened::Image(image) } else { Opened::Anywhere(image) })
}

/// A directory has no config, so its shell, or else its first program, speaks for it.
fn architecture(tree: &Tree) -> Option<Arch> {
    let shell = tree.follow(&ImagePath::new("/bin/sh")).map(|(_, entry)| entry);
    let directories = PROGRAM_DIRECTORIES.map(ImagePath::new);
    let programs = directories.iter().flat_map(|directory| tree.under(directory));

    shell
        .into_iter()
        .chain(programs.map(|(_, entry)| entry))
        .find_map(|entry| Arch::of_elf(&entry.content()?.head(64).ok()?))
}
