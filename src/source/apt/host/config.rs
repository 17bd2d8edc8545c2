//! `apt.conf`: nested scopes of keys, whose letter case does not count.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::support::text;

/// apt's own limit on `#include`.
const DEEPEST_INCLUDE: usize = 11;

/// It may hold a proxy's password, and so has no `Debug`.
#[derive(Default)]
pub struct Config(BTreeMap<String, String>);

impl Config {
    /// In apt's order: the file that `APT_CONFIG` names, `apt.conf.d`, and `apt.conf`.
    pub fn read(first: Option<&Path>) -> Self {
        let mut config = Self::default();
        first.into_iter().for_each(|path| config.include(path, 0));
        config.include(&config.place("parts", "apt.conf.d"), 0);
        config.include(&config.place("main", "apt.conf"), 0);
        config
    }

    #[cfg(test)]
    pub fn parse(text: &str) -> Self {
        let mut config = Self::default();
        config.add(text, 0);
        config
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(&key.to_lowercase()).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        match &*self.get(key)?.to_lowercase() {
            "1" | "yes" | "true" | "with" | "on" | "enable" => Some(true),
            "0" | "no" | "false" | "without" | "off" | "disable" => Some(false),
            _ => None,
        }
    }

    pub fn number(&self, key: &str) -> Option<i64> {
        self.get(key)?.parse().ok()
    }

    pub fn root(&self) -> PathBuf {
        self.get("Dir").unwrap_or("/").into()
    }

    /// A file or directory of `/etc/apt`, unless `Dir::Etc::KEY` has moved it.
    pub fn place(&self, key: &str, usual: &str) -> PathBuf {
        let etc = self.root().join(self.get("Dir::Etc").unwrap_or("etc/apt"));
        etc.join(self.get(&format!("Dir::Etc::{key}")).unwrap_or(usual))
    }

    fn include(&mut self, path: &Path, depth: usize) {
        let files = if path.is_dir() { parts(path, &["", "conf"]) } else { vec![path.into()] };
        for file in files.iter().filter(|_| depth <= DEEPEST_INCLUDE) {
            self.add(&read(file), depth);
        }
    }

    fn add(&mut self, text: &str, depth: usize) {
        let (mut scopes, mut words) = (Vec::<String>::new(), Vec::<String>::new());
        for token in tokens(text) {
            let mark = match token {
                Token::Word(word) => {
                    words.push(word);
                    continue;
                }
                Token::Mark(mark) => mark,
            };
            match &words[..] {
                [word, path] if word == "#include" => self.include(Path::new(path), depth + 1),
                [word, keys @ ..] if word == "#clear" => keys.iter().for_each(|it| self.clear(it)),
                [key, value @ ..] if !value.is_empty() => {
                    let key = [&scopes[..], std::slice::from_ref(key)].concat().join("::");
                    // What is set for apt-get alone counts, since that is what we stand in for.
                    let key = key.to_lowercase().replacen("binary::apt-get::", "", 1);
                    self.0.insert(key, value.join(" "));
                }
                _ => {}
            }
            match mark {
                '{' => scopes.push(words.first().cloned().unwrap_or_default()),
                '}' => drop(scopes.pop()),
                _ => {}
            }
            words.clear();
        }
    }

    fn clear(&mut self, key: &str) {
        let below = format!("{}::", key.to_lowercase());
        self.0.retain(|it, _| !format!("{it}::").starts_with(&below));
    }
}

enum Token {
    Word(String),
    Mark(char),
}

fn tokens(mut text: &str) -> Vec<Token> {
    let mut tokens = Vec::new();
    loop {
        text = text.trim_start();
        let Some(first) = text.chars().next() else { return tokens };
        let is_directive = text.starts_with("#include") || text.starts_with("#clear");
        let after = |end| text.split_once(end).map_or("", |(_, rest)| rest);
        text = match first {
            '/' if text.starts_with("/*") => after("*/"),
            '/' if text.starts_with("//") => after("\n"),
            '#' if !is_directive => after("\n"),
            '{' | '}' | ';' => {
                tokens.push(Token::Mark(first));
                &text[1..]
            }
            '"' => {
                let (word, rest) = text[1..].split_once(['"', '\n']).unwrap_or((&text[1..], ""));
                tokens.push(Token::Word(word.into()));
                rest
            }
            _ => {
                let end = text.find(|c: char| c.is_whitespace() || "{};\"".contains(c));
                let (word, rest) = text.split_at(end.unwrap_or(text.len()));
                tokens.push(Token::Word(word.into()));
                rest
            }
        };
    }
}

/// The files of a `.d` directory that apt reads, in its order. Backups and the like are not.
pub fn parts(directory: &Path, extensions: &[&str]) -> Vec<PathBuf> {
    let is_read = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.:".contains(c));
        is_plain && extensions.contains(&name.rsplit_once('.').map_or("", |(_, end)| end))
    };
    let entries = directory.read_dir().into_iter().flatten().flatten();
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.path()).filter(is_read).collect();
    paths.sort();
    paths
}

/// Empty for a file that is not there, or that only root may read.
pub fn read(path: &Path) -> String {
    let bytes = std::fs::read(path).unwrap_or_default();
    let text = text::decode(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into());
    text.replace("\r\n", "\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scopes_comments_and_directives_are_read() {
        let config = Config::parse(
            r#"// Acquire::a "no";
            acquire { HTTP { Proxy "http://a:1/#;"; /* Timeout "1"; */ Proxy::b.test DIRECT }; # c "d";
                List { "x"; "y"; }; Retries "2"; }
            Gone::a "1"; Goner "2";
            #clear Gone;"#,
        );
        assert_eq!(config.get("Acquire::http::Proxy"), Some("http://a:1/#;"));
        assert_eq!(config.get("Acquire::http::Proxy::b.test"), Some("DIRECT"));
        assert_eq!(config.number("Acquire::Retries"), Some(2));
        assert_eq!(config.0.len(), 4);
    }
}
