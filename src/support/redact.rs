//! Keeping credentials out of messages, locks and images.

/// Removes `user:password@` from every URL in `text`. An SSH user is no secret, and stays.
pub fn without_credentials(text: &str) -> String {
    let mut pieces = text.split("://");
    let mut clean = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let host_start = match authority(piece).rsplit_once('@') {
            Some((user, _)) if clean.ends_with("ssh") && !user.contains(':') => 0,
            Some((user, _)) => user.len() + 1,
            None => 0,
        };
        clean.push_str("://");
        clean.push_str(&piece[host_start..]);
    }
    clean
}

/// Hides the secret in a conda channel's `/t/TOKEN/`. In a registry's `/v2/`, that is a name.
pub fn without_token(url: &str) -> String {
    let parts =
        url.split_once("/t/").and_then(|(start, rest)| Some((start, rest.split_once('/')?.1)));
    match parts.filter(|(start, _)| !start.starts_with("/v2")) {
        Some((start, end)) => format!("{start}/t/…/{end}"),
        None => url.to_owned(),
    }
}

/// Up to the path, unless what would be the port is no number: that is a password with a slash.
fn authority(after_scheme: &str) -> &str {
    let word = after_scheme.split(char::is_whitespace).next().unwrap_or_default();
    let first = word.split('/').next().unwrap_or_default();
    match first.rsplit_once(':') {
        Some((_, port)) if !first.contains(['@', ']']) && port.parse::<u16>().is_err() => word,
        _ => first,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_leave_urls_and_nothing_else_does() {
        let text = "a https://me:p@ss@host/x@v1 and ssh://git@host/r, me@mail";
        assert_eq!(without_credentials(text), "a https://host/x@v1 and ssh://git@host/r, me@mail");
        for plain in ["https://host:8443/x@v1", "https://[::1]/x@v1"] {
            assert_eq!(without_credentials(plain), plain);
        }
    }

    #[test]
    fn a_password_may_hold_a_slash() {
        assert_eq!(without_credentials("https://me:ab/cd@host/x y@z"), "https://host/x y@z");
    }
}
