//! Images made byte by byte, so that they can be as odd or as broken as a test needs.

use std::io::Write;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tar::{EntryType, Header};

use crate::harness::Case;

pub const INDEX: &str = "application/vnd.oci.image.index.v1+json";
pub const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
pub const GZIP: &str = "application/vnd.oci.image.layer.v1.tar+gzip";

/// A tar whose names are written as they are given.
#[derive(Clone, Default)]
pub struct Tar {
    pub bytes: Vec<u8>,
    last_header: usize,
}

impl Tar {
    pub fn file(self, name: impl AsRef<[u8]>, contents: impl AsRef<[u8]>) -> Self {
        self.entry(EntryType::Regular, name.as_ref(), b"", contents.as_ref())
    }

    pub fn dir(self, name: &str) -> Self {
        self.entry(EntryType::Directory, name.as_bytes(), b"", b"").mode(0o755)
    }

    pub fn symlink(self, name: &str, target: &str) -> Self {
        self.entry(EntryType::Symlink, name.as_bytes(), target.as_bytes(), b"").mode(0o777)
    }

    pub fn hard_link(self, name: &str, target: &str) -> Self {
        self.entry(EntryType::Link, name.as_bytes(), target.as_bytes(), b"")
    }

    pub fn entry(mut self, kind: EntryType, name: &[u8], target: &[u8], contents: &[u8]) -> Self {
        for (long_kind, text) in [(EntryType::GNULongName, name), (EntryType::GNULongLink, target)]
        {
            if text.len() > 100 {
                self = self.entry(long_kind, b"././@LongLink", b"", &[text, b"\0"].concat());
            }
        }

        let mut header = Header::new_gnu();
        let fields = header.as_old_mut();
        fields.name.iter_mut().zip(name).for_each(|(field, byte)| *field = *byte);
        fields.linkname.iter_mut().zip(target).for_each(|(field, byte)| *field = *byte);
        header.set_entry_type(kind);
        header.set_size(contents.len() as u64);
        header.set_mtime(1_000_000);

        self.last_header = self.bytes.len();
        self.bytes.extend_from_slice(header.as_bytes());
        self.bytes.extend_from_slice(contents);
        self.bytes.resize(self.bytes.len().next_multiple_of(512), 0);
        self.mode(0o644)
    }

    pub fn mode(self, mode: u32) -> Self {
        self.amend(|header| header.set_mode(mode))
    }

    pub fn owner(self, id: u64) -> Self {
        self.amend(|header| header.set_uid(id)).amend(|header| header.set_gid(id))
    }

    /// Changes the header of the last entry.
    pub fn amend(mut self, change: impl FnOnce(&mut Header)) -> Self {
        let bytes = &mut self.bytes[self.last_header..][..512];
        let mut header = Header::from_byte_slice(bytes).clone();
        change(&mut header);
        header.set_cksum();
        bytes.copy_from_slice(header.as_bytes());
        self
    }

    pub fn finish(&self) -> Vec<u8> {
        [&self.bytes[..], &[0; 1024]].concat()
    }
}

pub fn tar() -> Tar {
    Tar::default()
}

pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Bytes that do not compress.
pub fn noise(length: usize) -> Vec<u8> {
    let blocks = (0..length.div_ceil(32)).flat_map(|block| Sha256::digest(block.to_le_bytes()));
    blocks.take(length).collect()
}

pub struct Layer {
    pub blob: Vec<u8>,
    pub media_type: &'static str,
    pub diff_id: String,
}

impl From<&Tar> for Layer {
    fn from(tar: &Tar) -> Self {
        let plain = tar.finish();
        Self { blob: gzip(&plain), media_type: GZIP, diff_id: digest(plain) }
    }
}

pub struct Image {
    pub layers: Vec<Layer>,
    pub config: Value,
}

impl Image {
    pub fn of(tars: &[Tar]) -> Self {
        let steps =
            (0..tars.len()).map(|number| json!({"created_by": format!("RUN step {number}")}));
        let history: Vec<Value> = steps.collect();
        let config =
            json!({"os": "linux", "architecture": "amd64", "config": {}, "history": history});
        Self { layers: tars.iter().map(Layer::from).collect(), config }
    }

    pub fn config_json(&self) -> String {
        let mut config = self.config.clone();
        let diff_ids: Vec<&String> = self.layers.iter().map(|layer| &layer.diff_id).collect();
        config["rootfs"] = json!({"type": "layers", "diff_ids": diff_ids});
        config.to_string()
    }

    /// Writes the blobs into the layout `name`, and returns the manifest's descriptor.
    pub fn put(&self, case: &Case, name: &str) -> Value {
        let layers = self.layers.iter().map(|layer| put(case, name, layer.media_type, &layer.blob));
        let manifest = json!({
            "schemaVersion": 2,
            "mediaType": MANIFEST,
            "config": put(case, name, "application/vnd.oci.image.config.v1+json", self.config_json()),
            "layers": layers.collect::<Vec<_>>(),
        });
        put(case, name, MANIFEST, manifest.to_string())
    }

    pub fn write(&self, case: &Case, name: &str) {
        tag(case, name, self.put(case, name));
    }

    /// As `docker save` wrote before version 25.
    pub fn as_docker_archive(&self, name: &str) -> Vec<u8> {
        let mut archive = tar().file("config.json", self.config_json());
        let mut names = Vec::new();
        for (number, layer) in self.layers.iter().enumerate() {
            let mut plain = Vec::new();
            std::io::copy(&mut flate2::read::GzDecoder::new(&layer.blob[..]), &mut plain).unwrap();
            names.push(format!("{number}/layer.tar"));
            archive = archive.file(&names[number], plain);
        }
        let manifest = json!([{"Config": "config.json", "RepoTags": [name], "Layers": names}]);
        archive.file("manifest.json", manifest.to_string()).finish()
    }
}

pub fn blob_path(layout: &str, digest: &str) -> String {
    format!("{layout}/blobs/{}", digest.replace(':', "/"))
}

pub fn put(case: &Case, layout: &str, media_type: &str, bytes: impl AsRef<[u8]>) -> Value {
    case.write(&blob_path(layout, &digest(&bytes)), &bytes);
    json!({"mediaType": media_type, "digest": digest(&bytes), "size": bytes.as_ref().len()})
}

pub fn index(manifests: &[Value]) -> String {
    json!({"schemaVersion": 2, "mediaType": INDEX, "manifests": manifests}).to_string()
}

/// Makes `descriptor` the layout's one image, tagged `latest`.
pub fn tag(case: &Case, layout: &str, mut descriptor: Value) {
    descriptor["annotations"] = json!({"org.opencontainers.image.ref.name": "latest"});
    case.write(&format!("{layout}/oci-layout"), r#"{"imageLayoutVersion":"1.0.0"}"#);
    case.write(&format!("{layout}/index.json"), index(&[descriptor]));
}

/// A case whose layout `image` holds these layers.
pub fn case_with(tars: &[Tar]) -> Case {
    let case = Case::new();
    Image::of(tars).write(&case, "image");
    case
}

/// Every path that `ls` finds.
#[track_caller]
pub fn paths(case: &Case, arguments: &str) -> Vec<String> {
    case.ohpack(&format!("ls -R {arguments}")).ok().lines().map(str::to_owned).collect()
}

/// One field of each object in a list.
pub fn column(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

/// A prefix layer as `build` records it, in which a browser needs a library that loads another.
pub fn toolbox_layer() -> Tar {
    let [browser, nss, softokn] = ["bin/chromium", "lib/libnss3.so", "lib/libsoftokn3.so"]
        .map(|name| format!("/openhands/{name}"));
    let record = json!({
        "version": 1,
        "layer": "browser",
        "packages": [
            {"name": "chromium", "version": "140.0", "ecosystem": "deb"},
            {"name": "libnss3", "version": "3.110", "ecosystem": "deb"},
        ],
        "files": {
            &browser: {
                "package": 0,
                "reason": {"kind": "requested", "line": "tool chromium"},
                "patches": [{"what": "interpreter", "from": "/lib/ld.so", "to": "/openhands/ld"}],
            },
            &nss: {"package": 1, "reason": {"kind": "needed", "by": browser}},
            &softokn: {"package": 1, "reason": {"kind": "loaded", "by": nss}},
        },
    });
    tar()
        .file("openhands/.ohpack/browser.json", record.to_string())
        .file(browser, "b".repeat(9000))
        .file(nss, "n".repeat(3000))
        .file(softokn, "s".repeat(1000))
}

/// What dpkg's `status` says of these packages.
pub fn dpkg_status(packages: &[(&str, &str)]) -> String {
    let paragraph = |(name, version): &(&str, &str)| {
        format!("Package: {name}\nStatus: install ok installed\nVersion: {version}\n\n")
    };
    packages.iter().map(paragraph).collect()
}
