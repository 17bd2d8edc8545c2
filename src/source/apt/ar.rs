//! The outer archive of a `.deb`: `ar`, without the long names that dpkg does not read either.

use std::io::{BufReader, Read};
use std::path::Path;

use crate::support::error::{Result, error};

const MAGIC: &[u8; 8] = b"!<arch>\n";

/// The first member whose name starts with `name`.
pub fn member(archive: &Path, name: &str) -> Result<impl Read + Send + use<>> {
    let lacking = || error!(Source, "this is not a Debian package: it lacks {name}");
    let mut file = BufReader::new(fs_err::File::open(archive)?);
    read_array(&mut file)?.filter(|magic| magic == MAGIC).ok_or_else(lacking)?;

    while let Some(header) = read_array::<60>(&mut file)? {
        let size = str::from_utf8(&header[48..58]).ok().and_then(|it| it.trim().parse().ok());
        let size: u64 = size.ok_or_else(lacking)?;
        if header.starts_with(name.as_bytes()) {
            return Ok(file.take(size));
        }
        file.seek_relative(size.next_multiple_of(2) as i64)?;
    }
    Err(lacking())
}

/// `None` if the file ends first.
fn read_array<const N: usize>(file: &mut impl Read) -> Result<Option<[u8; N]>> {
    let mut bytes = Vec::new();
    file.take(N as u64).read_to_end(&mut bytes)?;
    Ok(bytes.try_into().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn data_in(members: &[(&str, &str, &str)]) -> Result<String> {
        let write =
            |(name, size, body): &(&str, &str, &str)| format!("{name:48}{size:10}`\n{body}");
        let file = tempfile::NamedTempFile::new()?;
        fs_err::write(
            &file,
            format!("!<arch>\n{}", members.iter().map(write).collect::<String>()),
        )?;
        Ok(std::io::read_to_string(member(file.path(), "data.tar")?)?)
    }

    #[test]
    fn other_members_are_passed_over_whatever_their_names() {
        let members = [("/5", "3", "odd\n"), ("#1/99", "0", ""), ("data.tar.xz/", "2", "ours")];
        assert_eq!(data_in(&members).unwrap(), "ou");
    }

    #[test]
    fn a_size_that_is_wrong_or_no_number_is_an_error() {
        for size in ["9999999999", "-60", ""] {
            let error = data_in(&[("//", size, ""), ("data.tar", "0", "")]).unwrap_err();
            assert!(error.to_string().contains("not a Debian package"), "{error}");
        }
    }
}
