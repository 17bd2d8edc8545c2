//! Targets for frames, archives and programs.

use std::io::Write;
use std::process::Command;

use futures_util::FutureExt;
use serde_json::{Value, json};
use tar::EntryType;

use super::Target;
use crate::bundle::elf::{Code, Elf, loader};
use crate::bundle::scan::{Depth, Piece, Request, Site, Uses, scan};
use crate::oci::layer::{Allowance, Kind, Listing, Merged, decompress, read_entries_of_blob};
use crate::sandbox::serve::connect;
use crate::source::apt::deb::Unpacked;
use crate::support::error::error;
use crate::support::platform::Arch;
use crate::support::store::{Store, UnpackLimits};
use crate::support::tree::{Origin, WHITEOUT};

const TAR_RECORD: usize = 512;

/// A frame says what is in it and no more, so one byte more or less is refused.
pub const CONNECT: Target = Target {
    name: "connect",
    run: |bytes| {
        let read = |bytes: &[u8]| {
            connect::read::<Value>(bytes.to_vec().into()).now_or_never().expect("a whole body").ok()
        };
        let message = read(bytes).ok_or_else(|| error!(Usage, "refused"))?;
        assert!(read(&bytes[..bytes.len() - 1]).or(read(&[bytes, b" "].concat())).is_none());
        assert!(read(&connect::message(&message)).is_some());
        Ok(())
    },
    seeds: || vec![connect::message(&json!({"process": {"cmd": "é", "args": [1.5, null]}}))],
};

/// Low, so that an input that expands without end costs little time.
const LIMITS: UnpackLimits = UnpackLimits { entries: None, bytes: Some(10_000_000) };

/// However entries link, hide and replace each other, extraction can rely on the merged tree.
pub const LAYER: Target = Target {
    name: "layer",
    run: |bytes| {
        let mut listing = Listing::default();
        let tar = Allowance::expansion(0, LIMITS)
            .meter(decompress(std::io::Cursor::new(repaired(bytes)))?);
        read_entries_of_blob(tar, 0, LIMITS, |listed, _| {
            listing.entries.push(listed);
            Ok(())
        })?;

        let mut merged = Merged::default();
        for _ in 0..2 {
            merged.apply(&listing);
            for (path, entry) in merged.iter() {
                let parent = merged.get(&path.parent()).map(|it| &it.kind);
                assert!(path.parent().is_root() || parent == Some(&Kind::Directory), "{path:?}");
                assert!(path.components().all(|it| it != b".." && !it.starts_with(WHITEOUT)));
                assert!(!path.is_root() && !matches!(entry.kind, Kind::HardLink(_)));
                merged.follow(path);
            }
        }
        Ok(())
    },
    seeds: || {
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        gzip.write_all(&files()).unwrap();
        vec![
            files(),
            sparse_file(),
            gzip.finish().unwrap(),
            zstd::encode_all(&files()[..], 1).unwrap(),
        ]
    },
};

/// Each file of a package can be read back from the cache.
pub const DEB: Target = Target {
    name: "deb",
    run: |bytes| {
        let cache = tempfile::tempdir()?;
        let store = Store::at(cache.path())?.with_limits(LIMITS);
        let Unpacked { control, pack, .. } =
            Unpacked::new(&store, &store.put(&repaired(bytes)[..])?)?;

        assert!(control.names("Depends").iter().all(|name| !name.contains([' ', ','])));
        control.source();
        for (_, entry) in pack.entries(&Origin::named("fuzz")) {
            entry.content().inspect(|content| content.copy_to(&mut std::io::sink()).unwrap());
        }
        Ok(())
    },
    seeds: || {
        let fields = "Package: a\nVersion: 1\nSource: b (2)\nDepends: c (>= 1) | d:any,\n e\n";
        let control = tar(&[(EntryType::Regular, "control", fields)]);
        let members = [("debian-binary", b"2.0\n".into()), ("control.tar", control)];

        let mut deb = b"!<arch>\n".to_vec();
        for (name, bytes) in members.into_iter().chain([("data.tar", files())]) {
            writeln!(deb, "{name:48}{:<10}`", bytes.len()).unwrap();
            deb.extend(bytes);
        }
        vec![deb]
    },
};

/// Every reference stands where it says, and every patch finds the bytes that it expects.
pub const ELF: Target = Target {
    name: "elf",
    run: |bytes| {
        Arch::of_elf(bytes);
        let elf = Elf::parse(bytes)?.ok_or_else(|| error!(Elf, "not one of ours"))?;
        let holds = |offset: usize, text: &[u8]| assert!(bytes[offset..].starts_with(text));

        let request =
            Request { name: b"a", is_executable: true, arch: elf.arch, depth: Depth::All };
        for reference in scan(&bytes.to_vec().into(), request)?.references {
            let Site::Constants { pieces, .. } = &reference.site else {
                holds(reference.offset, &reference.text);
                continue;
            };
            for Piece { offset, part } in pieces {
                let end = part.end.min(reference.text.len());
                holds(*offset, reference.text.get(part.start..end).unwrap_or_default());
            }
        }
        for load in Uses::of(b"/etc/a", &elf, bytes).loads {
            holds(load.field, &load.distance.to_le_bytes());
        }

        let code = Code::of(&elf, bytes);
        let glibc = loader::privatise_glibc(&code, ["/t/lib/", "/t/usr/"].map(String::from));
        let edits = glibc.into_iter().chain(loader::privatise_musl(&code)).flatten();
        let shortened = elf.run_path.iter().filter_map(|it| it.replace("$ORIGIN"));
        for patch in edits.map(|it| it.patches).chain(shortened).flatten() {
            holds(patch.offset, &patch.old);
            assert_eq!(patch.old.len(), patch.new.len());
        }
        Ok(())
    },
    seeds: || vec![compile(&["-Wl,--enable-new-dtags"]), compile(&["-shared", "-Wl,-soname,a.so"])],
};

const PROGRAM: &str = r#"
    #include <stdio.h>
    __attribute__((section(".note.dlopen"), aligned(4), used)) static const struct {
        int owner_size, size, type; char owner[4], json[48];
    } note = {4, 48, 0x407c0c0a, "FDO", "[{\"soname\":[\"b.so\"],\"priority\":\"required\"}]"};
    void inlined(char *to) { __builtin_strcpy(to, "/etc/fonts"), puts("/etc/a"); }
    int main(void) { return puts("/usr/share/a/%s LD_LIBRARY_PATH LD_PRELOAD /etc/ld.so.cache"); }
"#;

/// Small, so that most changes to it land in a header.
fn compile(flags: &[&str]) -> Vec<u8> {
    let directory = tempfile::tempdir().unwrap();
    fs_err::write(directory.path().join("a.c"), PROGRAM).unwrap();
    let small = "-Wl,-z,noseparate-code,-z,norelro,--default-symver,-rpath,/usr/lib/a:$ORIGIN/b";
    let mut cc = Command::new("cc");
    cc.current_dir(&directory).args(["a.c", "-s", "-fPIC", small]).args(flags);
    crate::support::program::output(&mut cc, "install a C compiler").unwrap();
    fs_err::read(directory.path().join("a.out")).unwrap()
}

fn files() -> Vec<u8> {
    tar(&[
        (EntryType::Directory, "a", ""),
        (EntryType::XHeader, "x", "25 SCHILY.xattr.user.a=b\n12 path=a/b\n"),
        (EntryType::Regular, "b", "text"),
        (EntryType::Symlink, "c", "a"),
        (EntryType::Link, "c/d", "a/b"),
        (EntryType::Regular, "c/.wh.b", ""),
        (EntryType::Regular, "a/.wh..wh..opq", ""),
    ])
}

/// Nothing but a hole, under a name that needs a header of its own.
fn sparse_file() -> Vec<u8> {
    let mut header = tar::Header::new_gnu();
    header.set_entry_type(EntryType::GNUSparse);
    header.set_size(0);
    let fields = header.as_gnu_mut().unwrap();
    fields.set_real_size(4096);
    fields.sparse[0].set_offset(4096);
    fields.sparse[0].set_length(0);

    let mut tar = tar::Builder::new(Vec::new());
    tar.append_data(&mut header, "long/".repeat(25) + "name", std::io::empty()).unwrap();
    tar.into_inner().unwrap()
}

/// Each entry has a link's target, or else contents.
fn tar(entries: &[(EntryType, &str, &str)]) -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    for &(kind, path, text) in entries {
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(kind);
        let is_link = kind.is_symlink() || kind.is_hard_link();
        header.set_size(if is_link { 0 } else { text.len() as u64 });
        match is_link {
            true => tar.append_link(&mut header, path, text).unwrap(),
            false => tar.append_data(&mut header, path, text.as_bytes()).unwrap(),
        }
    }
    tar.into_inner().unwrap()
}

/// Gives each tar header its checksum, without which no changed one would be read.
fn repaired(bytes: &[u8]) -> Vec<u8> {
    const MAGIC_OFFSET: usize = 257;
    let mut repaired = bytes.to_vec();
    for magic in memchr::memmem::find_iter(bytes, "ustar") {
        let start = magic.checked_sub(MAGIC_OFFSET);
        if let Some(record) = start.and_then(|start| repaired.get_mut(start..start + TAR_RECORD)) {
            let mut header = tar::Header::from_byte_slice(record).clone();
            header.set_cksum();
            record.copy_from_slice(header.as_bytes());
        }
    }
    repaired
}
