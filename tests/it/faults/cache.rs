//! One cache under many builds, and with one kind of entry damaged at a time.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde_json::Value;
use walkdir::{DirEntry, WalkDir};

use crate::build::project::{Project, files, require_mirror};
use crate::distribute::gateway::{Gateway, Response};
use crate::distribute::lab::noise;

const BUILDS: usize = 8;

#[test]
fn eight_builds_share_one_cache_while_it_is_pruned() {
    let project = Project::new("");
    project.write("shared", noise("shared"));
    for number in 0..BUILDS {
        let own = files(&format!("{number}.txt"), "/openhands/own");
        let shared = files("shared", "/openhands/shared");
        project.write(&format!("{number}.txt"), noise(&number.to_string()));
        project.write(&format!("{number}.toml"), format!("schema = 1\n{shared}{own}"));
    }
    let build = |number: usize, layout: &str| {
        let arguments = format!("build {number}.toml --json -o oci:{layout}:{number}");
        project.ohpack(&arguments).json()["digest"].clone()
    };
    let alone: Vec<Value> = (0..BUILDS).map(|number| build(number, "alone")).collect();

    let mut prunings = ["", "--max-size 500kB"].into_iter().cycle();
    std::thread::scope(|scope| {
        let rebuild = |number: usize| {
            for turn in 0..3 {
                assert_eq!(build(number, &format!("together{turn}")), alone[number]);
            }
        };
        let builders: Vec<_> = (0..BUILDS).map(|it| scope.spawn(move || rebuild(it))).collect();
        while !builders.iter().all(|builder| builder.is_finished()) {
            project.ohpack(&format!("cache prune {}", prunings.next().unwrap())).ok();
        }
    });

    for number in 0..BUILDS {
        project.ohpack(&format!("verify oci:together0:{number}")).ok();
    }
}

/// Changes every file below `path`, and puts its modification time back. Returns the new contents.
fn damage(path: &Path, change: impl Fn(&mut Vec<u8>)) -> Vec<(PathBuf, Vec<u8>)> {
    let files = WalkDir::new(path).into_iter().flatten().filter(|it| it.file_type().is_file());
    let damage_one = |file: DirEntry| {
        let modified = file.metadata().unwrap().modified().unwrap();
        let mut bytes = fs::read(file.path()).unwrap();
        change(&mut bytes);
        fs::write(file.path(), &bytes).unwrap();
        File::open(file.path()).unwrap().set_modified(modified).unwrap();
        (file.into_path(), bytes)
    };
    files.map(damage_one).collect()
}

/// Leaves a record's checksum alone, and its JSON as valid as it was.
fn change_a_digit(bytes: &mut [u8]) {
    *bytes.iter_mut().rfind(|byte| (b'1'..=b'8').contains(byte)).unwrap() += 1;
}

/// The directory of one kind of record, whatever its version.
fn records(project: &Project, name: &str) -> PathBuf {
    let mut buckets = fs::read_dir(project.path("cache/v1/records")).unwrap().flatten();
    buckets.find(|it| it.file_name().to_string_lossy().starts_with(name)).expect(name).path()
}

/// Removes the records that spare a build from reading packages, unless they are the `damaged`.
fn remove_shortcuts(project: &Project, damaged: &Path) {
    let shortcuts = ["toolboxes", "layers"].map(|name| records(project, name));
    for bucket in shortcuts.iter().filter(|bucket| *bucket != damaged) {
        fs::remove_dir_all(bucket).unwrap();
    }
    fs::remove_dir_all(project.path("image")).unwrap();
}

#[test]
fn a_damaged_package_is_unpacked_again_even_offline() {
    require_mirror!();
    let project = Project::with_mirror("apt.packages = ['greeting']");
    let (text, expected) = ("1.0\n", project.build("")["digest"].clone());
    let blobs = fs::read_dir(project.path("cache/v1/blobs")).unwrap().map(|it| it.unwrap().path());
    let mut packs = blobs.filter(|blob| fs::read(blob).unwrap() == text.as_bytes());
    let pack = packs.next().expect("the package's one file");

    damage(&pack, |bytes| bytes[0] = b'6');
    remove_shortcuts(&project, &pack);
    let ran = project.ohpack("build --offline --json -o oci:image");

    assert_eq!(ran.says(&["was corrupt"]).json()["digest"], expected);
    assert_eq!(fs::read_to_string(pack).unwrap(), text);
}

fn serve(mirror: PathBuf) -> Gateway {
    Gateway::start(move |request| match fs::read(mirror.join(&request.target[1..])) {
        Ok(body) => Response { body, ..Response::new(200) },
        Err(_) => Response::new(404),
    })
}

#[test]
fn each_kind_of_damaged_entry_is_noticed_and_made_again() {
    require_mirror!();
    let project = Project::with_mirror("");
    let mirror = serve(project.path("mirror"));
    project
        .recipe(&format!("apt = {{ packages = ['greeting'], mirror = 'http://{}' }}", mirror.host));
    let expected = project.build("")["digest"].clone();
    let assert_repaired = |kind: &Path, damaged: Vec<(PathBuf, Vec<u8>)>| {
        remove_shortcuts(&project, kind);
        assert_eq!(project.build("")["digest"], expected, "{}", kind.display());
        project.ohpack("verify oci:image").ok();
        let is_replaced = |(file, bad)| fs::read(file).is_ok_and(|now| now != bad);
        assert!(damaged.into_iter().any(is_replaced), "{} was not read", kind.display());
    };

    for name in ["seals", "toolboxes", "layers", "packs", "debs", "apt-indexes"] {
        let kind = records(&project, name);
        assert_repaired(&kind, damage(&kind, |bytes| change_a_digit(bytes)));
    }
    let blobs = project.path("cache/v1/blobs");
    assert_repaired(&blobs, damage(&blobs, |bytes| bytes.truncate(bytes.len() / 2)));
}

#[test]
fn a_damaged_index_is_fetched_again() {
    require_mirror!();
    let project = Project::with_mirror("apt.packages = ['greeting']");
    project.ohpack("lock").ok();
    let lock = project.read("ohpack.lock");

    let damaged = damage(&project.path("cache/v1/blobs"), |bytes| {
        let at = memchr::memmem::find(bytes, b" 1.0\n").expect("greeting's version");
        bytes[at + 1] = b'6';
    });
    assert_eq!(damaged.len(), 1);
    project.ohpack("lock --update").exits(0).says(&["was corrupt"]);
    assert_eq!(project.read("ohpack.lock"), lock);
}
