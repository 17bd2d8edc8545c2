//! A toolbox's prefix with its contents at the top: as a folder, a tar, a squashfs or an image.

use std::ffi::OsStr;
use std::io::{self, BufWriter, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::build::toolbox::Toolbox;
use crate::oci::image::{Annotations, Config, Image, Layer};
use crate::oci::layer::{Extraction, LayerWriter, Pack, TarWriter};
use crate::recipe::Exports;
use crate::support::digest::Digest;
use crate::support::error::{ErrorKind, Result, error};
use crate::support::json;
use crate::support::path::ImagePath;
use crate::support::platform::Arch;
use crate::support::progress::{self, Task};
use crate::support::record::Record;
use crate::support::staging::{StagedDir, StagedFile};
use crate::support::store::Store;
use crate::support::tree::{Origin, Tree};
use crate::support::{program, versioned};

/// Marks an image whose root is a prefix.
const LABEL: &str = "dev.ohpack.prefix";
const LABEL_VERSION: u32 = 1;

const UNPACKED: &str = "mounts-1";

#[derive(Serialize, Deserialize)]
struct Label {
    version: u32,
    prefix: ImagePath,
    exports: Exports,
}

pub struct Prefix {
    /// Where it has to be in a container.
    pub path: ImagePath,
    pub exports: Exports,
    /// Where it is in `image`.
    pub top: ImagePath,
    arch: Arch,
    /// Its layers and no others.
    image: Image,
}

impl Prefix {
    pub fn of_toolbox(toolbox: &Toolbox) -> Self {
        let Toolbox { spec, arch, layers, outside } = toolbox;
        if !spec.fit.asks_for_nothing() || !outside.is_empty() || !spec.image.env.is_empty() {
            progress::warn(
                "only the prefix is delivered: the recipe's variables, account, `workspace`, `ensure` \
                 and files outside the prefix need an image",
            );
        }
        let layers = layers.iter().map(|it| it.layer.clone()).collect();
        let image = Image::assemble(Config::empty(&arch.platform()), layers, Annotations::new());
        let (path, top) = (spec.prefix.clone(), spec.prefix.clone());
        Self { path, exports: spec.exports.clone(), top, arch: *arch, image }
    }

    /// Of an image that carries a toolbox, or that [`to_image`](Self::to_image) made.
    pub fn of_image(image: &Image, store: &Store) -> Result<Self> {
        let Some((text, arch)) = image.config.label(LABEL).zip(image.platform().arch()) else {
            return Ok(Self::of_toolbox(&Toolbox::from_image(image, store)?));
        };
        let Label { prefix, exports, .. } =
            versioned::parse(text.as_bytes(), LABEL_VERSION, &LABEL)?;
        Ok(Self { path: prefix, exports, top: ImagePath::root(), arch, image: image.clone() })
    }

    /// For an image volume, which mounts an image's root. It has the toolbox's layers, moved.
    pub fn to_image(&self, writer: &LayerWriter) -> Result<Image> {
        let mut layers = Vec::new();
        for layer in &self.image.layers {
            let tree = self.tree(std::slice::from_ref(layer), &writer.store)?;
            layers.push(Layer::from(&writer.write("at the root", &tree, None)?));
        }

        let label = Label {
            version: LABEL_VERSION,
            prefix: self.path.clone(),
            exports: self.exports.clone(),
        };
        let mut config = Config::empty(&self.arch.platform());
        config.insert_in_setting("Labels", LABEL, json::sorted(&label));
        Ok(Image::assemble(config, layers, Annotations::new()))
    }

    pub fn write_tar(&self, path: &Path, writer: &LayerWriter) -> Result<()> {
        let tree = self.tree(&self.image.layers, &writer.store)?;
        let mut staged = StagedFile::beside(path)?;
        let mut tar =
            TarWriter::new(BufWriter::with_capacity(256 << 10, &mut staged), writer.mtime);
        tree.iter().try_for_each(|(path, entry)| tar.append(path, entry))?;
        tar.finish()?.flush()?;
        staged.publish(path).map(drop)
    }

    /// Replaces a prefix that is there as we wrote it, and nothing else.
    pub fn write_directory(&self, path: &Path, store: &Store) -> Result<()> {
        let fix = "name a new or empty folder, or an earlier output that nothing was added to";
        let records =
            path.join(OsStr::from_bytes(Record::directory(&ImagePath::root()).relative()));
        if !records.is_dir() {
            return self.extract(path, store).map_err(|fault| match fault.kind() {
                ErrorKind::Conflict => fault.help(fix),
                _ => fault,
            });
        }
        if let Some(file) = file_of_another_time(path, &records)? {
            return Err(error!(Conflict, "{} would be lost", file.display()).help(fix));
        }

        let path = &fs_err::canonicalize(path)?;
        let staged = StagedDir::beside(path)?;
        self.extract(&staged.join("new"), store)?;
        fs_err::rename(path, staged.join("old"))?;
        Ok(fs_err::rename(staged.join("new"), path)?)
    }

    pub fn write_squashfs(&self, path: &Path, writer: &LayerWriter) -> Result<()> {
        let (scratch, staged) = (writer.store.scratch()?, StagedDir::beside(path)?);
        self.extract(&scratch.join("root"), &writer.store)?;

        let _task = Task::spinner("making the squashfs");
        let (file, time) = (std::path::absolute(staged.join("file"))?, writer.mtime.to_string());
        let mut command = Command::new("mksquashfs");
        command.arg(scratch.join("root")).arg(&file).env_remove("SOURCE_DATE_EPOCH");
        command.args(["-all-root", "-no-xattrs", "-quiet", "-no-progress", "-exit-on-error"]);
        command.args(["-mkfs-time", &time, "-all-time", &time]);
        program::output(&mut command, "run `sudo apt install squashfs-tools`")?;
        Ok(fs_err::rename(file, path)?)
    }

    /// A folder in the cache that holds it, unpacked the first time that it is asked for.
    pub fn unpacked(&self, store: &Store) -> Result<PathBuf> {
        let layers: Vec<Digest> = self.image.layers.iter().map(Layer::digest).collect();
        let state = store.state(UNPACKED, &Digest::of_json(&(layers, &self.top)))?;
        if let Some(root) = state.unpacked() {
            return Ok(root);
        }

        let scratch = store.scratch()?;
        self.extract(&scratch.join("root"), store)?;
        // Its path goes into files that outlast a power cut.
        rustix::fs::sync();
        state.keep_unpacked(&scratch.join("root"))
    }

    fn extract(&self, destination: &Path, store: &Store) -> Result<()> {
        let _task = Task::spinner("unpacking the prefix");
        let merged = self.image.merged(store)?;
        let moved: Vec<_> =
            merged.iter().filter_map(|(path, entry)| Some((self.moved(path)?, entry))).collect();
        if moved.is_empty() {
            return Err(error!(Recipe, "the toolbox has nothing in {}", self.path)
                .help("add a tool to the recipe"));
        }
        let extraction =
            Extraction::begin(moved.iter().map(|(path, entry)| (path, *entry)), destination)?;
        self.image.complete(extraction, store.limits).map(drop)
    }

    fn tree(&self, layers: &[Layer], store: &Store) -> Result<Tree> {
        let packs: Vec<Pack> =
            layers.iter().map(|layer| layer.pack(store)).collect::<Result<_>>()?;
        let mut tree = Tree::default();
        for (path, entry) in Pack::stack(&packs, &Origin::named("the prefix")) {
            self.moved(&path).map_or(Ok(()), |path| tree.insert(path, entry))?;
        }
        Ok(tree)
    }

    /// `None` for the prefix itself, and for what is not in it.
    fn moved(&self, path: &ImagePath) -> Option<ImagePath> {
        path.strip_prefix(&self.top).filter(|rest| !rest.is_empty()).map(ImagePath::new)
    }
}

/// All that we write has one time, so a file that has another was added or edited since.
fn file_of_another_time(folder: &Path, ours: &Path) -> Result<Option<PathBuf>> {
    let time = |path: &Path| fs_err::symlink_metadata(path)?.modified();
    let record = fs_err::read_dir(ours)?.next().transpose()?;
    let written = record.map(|record| time(&record.path())).transpose()?;

    for found in WalkDir::new(folder) {
        let found = found.map_err(io::Error::from)?;
        if !found.file_type().is_dir() && Some(time(found.path())?) != written {
            return Ok(Some(found.into_path()));
        }
    }
    Ok(None)
}
