//! A channel in a folder, written as conda's package specification and CEP 16 say.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::PathBuf;

use serde::{Serialize, Serializer};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::harness::Case;

pub const PLACEHOLDER: &str = "/opt/a_placeholder_that_is_longer_than_any_prefix_of_a_toolbox";

pub struct Channel<'a> {
    case: &'a Case,
    /// By file name.
    records: BTreeMap<String, Value>,
}

impl<'a> Channel<'a> {
    pub fn new(case: &'a Case) -> Self {
        fs::create_dir_all(case.path("web/own/noarch")).unwrap();
        Self { case, records: BTreeMap::new() }
    }

    /// `file` is as `a-1-0.conda`. One of `files` whose text has a NUL counts as a binary.
    pub fn add(&mut self, file: &str, depends: &[&str], files: &[(&str, &str)]) -> &mut Self {
        let [name, version, _] = file.split('-').collect::<Vec<_>>()[..] else { panic!("{file}") };
        let mut record = json!({
            "name": name, "version": version, "build": "0", "build_number": 0,
            "depends": depends, "subdir": "noarch", "noarch": "generic",
        });
        let listed = files.iter().map(|(path, text)| {
            let mode = if text.contains('\0') { "binary" } else { "text" };
            json!({"_path": path, "path_type": "hardlink", "prefix_placeholder": PLACEHOLDER, "file_mode": mode})
        });
        let paths = json!({"paths_version": 1, "paths": listed.collect::<Vec<_>>()}).to_string();
        let info = [("info/index.json", &*record.to_string()), ("info/paths.json", &paths)];

        let bytes = match file.strip_suffix(".conda") {
            Some(stem) => conda(stem, &info, files),
            None => {
                self.case.write("package", tar(&[&info, files].concat()));
                let compress = "import bz2, sys; sys.stdout.buffer.write(bz2.compress(sys.stdin.buffer.read()))";
                self.case.sh(&format!("python3 -c '{compress}' <package >package.bz2")).ok();
                fs::read(self.case.path("package.bz2")).unwrap()
            }
        };
        record["sha256"] = hex::encode(Sha256::digest(&bytes)).into();
        fs::write(self.path(file), bytes).unwrap();
        self.records.insert(file.into(), record);
        self
    }

    pub fn index(&self) {
        let of = |ending| -> BTreeMap<_, _> {
            self.records.iter().filter(|(file, _)| file.ends_with(ending)).collect()
        };
        let index = json!({"packages": of(".tar.bz2"), "packages.conda": of(".conda")});
        fs::write(self.path("repodata.json"), index.to_string()).unwrap();
    }

    pub fn index_as_shards(&self) {
        fs::create_dir_all(self.path("shards")).unwrap();
        let mut by_name: BTreeMap<&str, Value> = BTreeMap::new();
        for (file, record) in &self.records {
            let empty = json!({"packages": {}, "packages.conda": {}, "removed": []});
            let list = if file.ends_with(".conda") { "packages.conda" } else { "packages" };
            by_name.entry(record["name"].as_str().unwrap()).or_insert(empty)[list][file] =
                record.clone();
        }

        let mut shards = BTreeMap::new();
        for (name, shard) in by_name {
            let bytes = packed(&shard);
            let hash = Sha256::digest(&bytes).to_vec();
            fs::write(self.path(&format!("shards/{}.msgpack.zst", hex::encode(&hash))), bytes)
                .unwrap();
            shards.insert(name, Binary(hash));
        }
        let info = json!({"subdir": "noarch", "base_url": "", "shards_base_url": "./shards/"});
        let index = packed(&Sharded { version: 1, info, shards });
        fs::write(self.path("repodata_shards.msgpack.zst"), index).unwrap();
    }

    fn path(&self, name: &str) -> PathBuf {
        self.case.path("web/own/noarch").join(name)
    }
}

#[derive(Serialize)]
struct Sharded<'a> {
    version: u8,
    info: Value,
    shards: BTreeMap<&'a str, Binary>,
}

struct Binary(Vec<u8>);

impl Serialize for Binary {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0)
    }
}

fn packed(value: &impl Serialize) -> Vec<u8> {
    zstd::encode_all(&rmp_serde::to_vec_named(value).unwrap()[..], 1).unwrap()
}

fn conda(stem: &str, info: &[(&str, &str)], files: &[(&str, &str)]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    let stored =
        zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    for (part, files) in [("pkg", files), ("info", info)] {
        zip.start_file(format!("{part}-{stem}.tar.zst"), stored).unwrap();
        zip.write_all(&zstd::encode_all(&tar(files)[..], 1).unwrap()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

fn tar(files: &[(&str, &str)]) -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    for (path, text) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        header.set_mode(if path.starts_with("bin/") { 0o755 } else { 0o644 });
        tar.append_data(&mut header, path, text.as_bytes()).unwrap();
    }
    tar.into_inner().unwrap()
}
