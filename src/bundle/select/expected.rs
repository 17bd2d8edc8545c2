//! What a named package's file counts on finding on the machine, outside the prefix.

use super::holder::Holder;
use crate::support::path::ImagePath;

const CA_BUNDLE: &str = "/etc/ssl/certs/ca-certificates.crt";

/// A program names the machine's certificates, or has a library load them.
const TRUST: [&str; 3] =
    [CA_BUNDLE, "SSL_CTX_set_default_verify_paths\0", "gnutls_certificate_set_x509_system_trust\0"];

/// Every Debian has these, and so has any base but `scratch`.
pub const USUAL_PATHS: [&str; 6] =
    ["/etc/mtab", "/run/", "/usr/include/", "/var/lock/", "/var/log/", "/var/tmp/"];

/// As `ensure` takes them: a directory ends in a slash.
pub fn of(holder: &Holder) -> Vec<String> {
    let (catalog, words) = (holder.catalog, &holder.scan.words);
    let Some(deb) = holder.deb.filter(|_| holder.is_whole) else { return Vec::new() };

    let is_used = |it: &&str| {
        let path = it.trim_end_matches('/').as_bytes();
        words.has_string("\0", path) || (holder.scan.is_program() && words.quotes(path))
    };
    let mut expected: Vec<_> = USUAL_PATHS.into_iter().filter(is_used).map(str::to_owned).collect();
    // The rest may cost a warning, which only a named package is worth.
    if !catalog.is_part_of_asked(deb) {
        return expected;
    }

    let is_state = |it: &&ImagePath| words.has(it.as_bytes()) && !catalog.is_movable(it);
    let directories = catalog.installed.siblings(deb).flat_map(|it| &it.state_directories);
    expected.extend(directories.filter(is_state).map(|it| format!("{it}/")));
    if holder.scan.is_program() && TRUST.iter().any(|it| words.has(it.as_bytes())) {
        expected.push(CA_BUNDLE.to_owned());
    }
    expected
}
