//! `[[download]]`: a file, tar or zip from the web, pinned by its SHA-256.

use std::sync::Arc;

use url::Url;

use super::archive;
use super::environment::Environment;
use super::fetcher::Fetcher;
use super::kind::{EnvironmentSources, Kind, NATIVE_LIBRARIES, Purl};
use super::pinned::{Provided, Source, downloaded};
use crate::recipe::Recipe;
use crate::recipe::applications::Download;
use crate::recipe::lock::{Pin, Request};
use crate::support::digest::Digest;
use crate::support::error::{Context, Result, error};
use crate::support::path::ImagePath;
use crate::support::platform::Arch;
use crate::support::store::StoredBlob;
use crate::support::text::unescape_url;
use crate::support::tree::{Content, Ecosystem, Entry, Origin, Package};

/// The pairs of URL and digest that were seen to match.
const CONFIRMED: &str = "downloads-1";

const ARCHIVES: [&str; 8] =
    [".tar", ".tar.gz", ".tgz", ".tar.xz", ".txz", ".tar.zst", ".tar.bz2", ".zip"];

pub(super) const KIND: Kind = Kind {
    tools: |recipe| recipe.all(|it| &it.download).take(1).map(|_| NATIVE_LIBRARIES).collect(),
    environments: sources,
    ..Kind::new(Ecosystem::Download, purl)
};

struct File {
    entry: Download,
    url: Url,
    sha256: Option<Digest>,
}

fn sources(fetcher: Fetcher, recipe: &Recipe, _: &Provided) -> Result<EnvironmentSources> {
    let mut sources: EnvironmentSources = Vec::new();
    for fragment in &recipe.fragments {
        for (index, entry) in fragment.document.download.iter().enumerate() {
            let file = File::new(entry, fetcher.arch);
            sources.push(Box::new(file.map_err(fragment.blame(format!("download.{index}")))?));
        }
    }
    Ok(sources)
}

impl File {
    fn new(entry: &Download, arch: Arch) -> Result<Self> {
        let lacks = |key| {
            error!(Recipe, "this has no `{key}` for {arch}")
                .help("add one, or leave that platform out")
        };
        let url = entry.url.get(arch).ok_or_else(|| lacks("url"))?;
        let url = Url::parse(url)
            .map_err(|fault| error!(Recipe, "this is not a URL").caused_by(fault))?;

        let sha256 = entry
            .sha256
            .as_ref()
            .map(|it| it.get(arch).ok_or_else(|| lacks("sha256")))
            .transpose()?;
        let sha256 = sha256.map(|hex| Digest::from_hex(&hex.trim().to_lowercase())).transpose()?;
        Ok(Self { entry: entry.clone(), url, sha256 })
    }

    fn file_name(&self) -> String {
        unescape_url(self.url.path().rsplit('/').next().unwrap_or_default())
    }

    fn is_archive(&self) -> bool {
        let name = self.file_name().to_lowercase();
        let is_named_so = ARCHIVES.iter().any(|ending| name.ends_with(ending));
        self.entry.unpack.unwrap_or(is_named_so || self.entry.strip > 0)
    }

    /// The cache has files by digest, so a new URL beside an old digest would get the old file.
    fn confirm(&self, fetcher: Fetcher, digest: Digest) -> Result<Digest> {
        let key = Digest::of_json(&(archive::public(&self.url), digest));
        if fetcher.store().record::<bool>(CONFIRMED, &key).is_none() {
            archive::download(fetcher, &self.url, None, digest)?;
            fetcher.store().put_record(CONFIRMED, &key, &true)?;
        }
        Ok(digest)
    }

    /// A plain file, where the recipe wants it.
    fn alone(&self, blob: StoredBlob, origin: &Arc<Origin>) -> Result<(ImagePath, Entry)> {
        let Download { to, commands, .. } = &self.entry;
        let path = match commands.first() {
            Some(command) => ImagePath::new(to).join(command),
            None if to.ends_with('/') => {
                ImagePath::new(to).join(ImagePath::new(self.file_name()).name())
            }
            None => ImagePath::new(to),
        };

        let size = blob.size;
        let content = Content::stored(&Arc::new(blob), 0, size);
        let head = content.head(4)?;
        let is_program = head == goblin::elf::header::ELFMAG || head.starts_with(b"#!");
        if !is_program && !commands.is_empty() {
            return Err(error!(Recipe, "{} is neither an ELF file nor a script", self.file_name())
                .help("if it is a tar or a zip, set `unpack = true`"));
        }
        Ok((path, Entry::file(content, if is_program { 0o755 } else { 0o644 }, origin)))
    }
}

impl Source for File {
    type Output = Vec<Environment>;

    fn request(&self) -> Request {
        let asked =
            [archive::public(&self.url)].into_iter().chain(self.sha256.map(|it| it.to_string()));
        // The query may be a secret, and may also be all that tells two files apart.
        let query = self.url.query().filter(|_| self.sha256.is_none());
        let query = query.map(|text| format!("query {}", Digest::of(text).short()));
        Request::new(format!("download {}", self.entry.name()), asked.chain(query))
    }

    fn resolve(&self, fetcher: Fetcher, kept: &[Pin]) -> Result<Vec<Pin>> {
        // A pin does not say which query it came from.
        let is_unchanged =
            |pin: &&Pin| pin.path == Some(archive::public(&self.url)) && self.url.query().is_none();
        if let Some(pin) = kept.iter().find(is_unchanged).filter(|_| self.sha256.is_none()) {
            return Ok(vec![pin.clone()]);
        }

        let digest = match self.sha256 {
            Some(digest) => self.confirm(fetcher, digest)?,
            None => fetcher.transports.registries.download_file(&self.url, None)?.digest,
        };
        let (name, path) = (self.entry.name().to_owned(), Some(archive::public(&self.url)));
        Ok(vec![Pin { name, version: digest.short(), path, digests: vec![digest] }])
    }

    fn missing<'p>(&self, fetcher: Fetcher, pins: &'p [Pin]) -> Result<Vec<&'p Pin>> {
        archive::missing(fetcher, pins)
    }

    fn download(&self, fetcher: Fetcher, missing: &[&Pin]) -> Result<()> {
        missing.iter().try_for_each(|pin| {
            archive::download(fetcher, &self.url, None, pin.digest()?).map(drop)
        })
    }

    fn tree(&self, fetcher: Fetcher, pins: &[Pin]) -> Result<Self::Output> {
        let (name, to) = (self.entry.name(), ImagePath::new(&self.entry.to));
        let mut environment =
            Environment::new(format!("download-{name}"), format!("[[download]] {name}"));
        for pin in pins {
            let blob = downloaded(fetcher.store().blob(&pin.digest()?), name)?;
            let version = self.entry.version.as_ref().unwrap_or(&pin.version);
            let package = Package::new(Ecosystem::Download, name, version);
            let origin =
                Package { source: pin.path.clone(), digest: Some(blob.digest), ..package }.into();

            let entries = if self.is_archive() {
                let pack = archive::unpack(fetcher.store(), &blob, self.entry.strip)
                    .context(|| self.file_name())?;
                let entries = pack.entries(&origin);
                if entries.is_empty() {
                    return Err(error!(Recipe, "nothing is left of {}", self.file_name())
                        .help("lower `strip`"));
                }
                entries.into_iter().map(|(path, it)| (to.join(path.relative()), it)).collect()
            } else {
                vec![self.alone(blob, &origin)?]
            };
            entries
                .into_iter()
                .try_for_each(|(path, entry)| environment.tree.insert(path, entry))?;
        }
        environment.add_commands(&to, &self.entry.commands)?;
        Ok(vec![environment])
    }
}

fn purl(package: &Package) -> Purl {
    Purl::new("generic", &package.name)
        .with("checksum", package.digest.map(|digest| digest.to_string()))
        .with("download_url", package.source.clone())
}
