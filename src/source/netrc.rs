//! `.netrc`, and apt's `auth.conf` in the same format: a login for each machine.

use url::Url;

/// It holds passwords, and so has no `Debug`.
#[derive(Default)]
pub struct Login {
    machine: String,
    pub user: String,
    pub password: String,
}

pub fn parse(text: &str) -> Vec<Login> {
    let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    let mut words = lines.flat_map(str::split_whitespace);
    let mut logins: Vec<Login> = Vec::new();
    while let Some(word) = words.next() {
        let mut value = || words.next().unwrap_or_default().to_owned();
        match (word, logins.last_mut()) {
            ("machine", _) => logins.push(Login { machine: value(), ..Login::default() }),
            ("default", _) => logins.push(Login::default()),
            ("login", Some(login)) => login.user = value(),
            ("password", Some(login)) => login.password = value(),
            _ => {}
        }
    }
    logins
}

impl Login {
    /// As curl reads it, by the host's name alone.
    pub fn is_for_host_of(&self, url: &Url) -> bool {
        url.host_str().is_some_and(|host| host.eq_ignore_ascii_case(&self.machine))
    }

    /// As apt reads it. The machine is `[SCHEME://]HOST[:PORT][/PATH]`. Without a scheme it is for HTTPS alone.
    pub fn is_for(&self, url: &Url) -> bool {
        let (scheme, rest) = self.machine.split_once("://").unwrap_or(("https", &self.machine));
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let host = url.host_str().unwrap_or_default();
        let with_port = format!("{host}:{}", url.port_or_known_default().unwrap_or_default());

        scheme == url.scheme()
            && [host, &with_port].iter().any(|it| it.eq_ignore_ascii_case(authority))
            && url.path().starts_with(path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_goes_only_to_its_own_machine() {
        let logins = parse(
            "machine a.test/private login one password 1\n# machine c.test login no\n\
             machine http://b.test:81\n  login two\n  password machine\n",
        );
        let user =
            |url: &str| Some(&*logins.iter().find(|it| it.is_for(&url.parse().unwrap()))?.user);
        assert_eq!(user("https://a.test:8443/private/x"), Some("one"));
        assert_eq!(user("http://b.test:81/x"), Some("two"));
        for url in ["http://a.test/private", "https://a.test/x", "http://b.test", "https://c.test"]
        {
            assert_eq!(user(url), None, "{url}");
        }
    }
}
