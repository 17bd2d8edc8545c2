//! The host's apt sources, in either format.

use deb822_fast::Deb822;

use super::config::{Config, parts, read};

/// One suite at one address.
#[derive(Debug, PartialEq)]
pub struct Listed {
    pub url: String,
    pub suite: String,
    /// Empty if it is for the host's own.
    pub arches: Vec<String>,
}

/// Those that are turned on, and have binary packages in `main`.
pub fn all(config: &Config) -> Vec<Listed> {
    let more = parts(&config.place("sourceparts", "sources.list.d"), &["list", "sources"]);
    let files = [config.place("sourcelist", "sources.list")].into_iter().chain(more);
    files
        .flat_map(|path| match path.extension().is_some_and(|it| it == "sources") {
            true => of_stanzas(&read(&path)),
            false => read(&path).lines().filter_map(of_line).collect(),
        })
        .collect()
}

/// `deb [OPTIONS] URL SUITE COMPONENT...`
fn of_line(line: &str) -> Option<Listed> {
    let (kind, rest) = line.split('#').next()?.trim().split_once(char::is_whitespace)?;
    let bracketed = rest.trim_start().strip_prefix('[').and_then(|it| it.split_once(']'));
    let (options, rest) = bracketed.unwrap_or(("", rest));
    let arches = options.split_whitespace().filter_map(|it| it.strip_prefix("arch="));
    let arches = arches.flat_map(|it| it.split(',')).map(str::to_owned).collect();

    let mut words = rest.split_whitespace();
    let (url, suite) = (words.next()?.trim_matches('"').into(), words.next()?.into());
    (kind == "deb" && words.any(|it| it == "main")).then_some(Listed { url, suite, arches })
}

fn of_stanzas(text: &str) -> Vec<Listed> {
    let lines = text.lines().filter(|line| !line.starts_with('#')).map(str::trim_end);
    let stanzas = lines.collect::<Vec<_>>().join("\n").trim().parse::<Deb822>();
    let stanzas = stanzas.inspect_err(|it| tracing::debug!("an apt source cannot be read: {it}"));

    let mut listed = Vec::new();
    for stanza in stanzas.iter().flat_map(Deb822::iter) {
        let words = |name: &str| -> Vec<String> {
            let values = stanza.iter().filter(|(it, _)| it.eq_ignore_ascii_case(name));
            values.flat_map(|(_, value)| value.split_whitespace()).map(str::to_owned).collect()
        };
        let has = |name, word: &str| words(name).iter().any(|it| it.eq_ignore_ascii_case(word));
        let is_off = ["no", "false", "0", "off"].iter().any(|word| has("Enabled", word));
        if is_off || !has("Types", "deb") || !has("Components", "main") {
            continue;
        }
        for url in words("URIs") {
            let of = |suite| Listed { url: url.clone(), suite, arches: words("Architectures") };
            listed.extend(words("Suites").into_iter().map(of));
        }
    }
    listed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_formats_give_the_same() {
        let line = of_line("deb\t[ arch=arm64,armhf signed-by=/k ] http://a/b c x main # d");
        let stanzas = of_stanzas(
            "# a\n\ntypes: deb-src deb\n# b\nURIs:\n http://a/b\nSuites: c\nComponents: x main\n\
             Architectures: arm64 armhf\nSigned-By:\n -----BEGIN\n .\n x\n \n\nTypes: deb-src\n",
        );
        assert_eq!(stanzas, [line.unwrap()]);
        assert_eq!([of_line("deb-src http://a b main"), of_line("deb http://a ./")], [None, None]);
    }
}
