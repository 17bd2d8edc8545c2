//! The names and files that an install script would register, found by reading it.
//!
//! Nothing is run. Variables, `for` loops and functions are followed, and every branch is taken,
//! except in a `case` on the architecture. A word that only a shell could work out matches no file,
//! which drops its command.

use std::collections::HashMap;

use super::effects::Effects;
use super::shell::{block, branch, commands, function_name, is_loop, is_name};
use crate::support::path::ImagePath;

/// Bounds on a script that is not what it seems.
const MAX_DEPTH: usize = 6;
const MAX_STEPS: usize = 100_000;
const MAX_VALUE: usize = 1 << 16;

#[derive(Debug, Default, PartialEq)]
pub struct Registered {
    pub alternatives: Vec<Alternative>,
    /// Templates, and the configuration files that they become.
    pub defaults: Vec<(ImagePath, ImagePath)>,
    pub effects: Effects,
}

#[derive(Debug, PartialEq)]
pub struct Alternative {
    pub name: String,
    pub link: ImagePath,
    pub target: ImagePath,
    pub priority: i64,
}

#[derive(Default)]
struct Reader<'a> {
    arch: &'a str,
    variables: HashMap<String, String>,
    functions: HashMap<&'a str, &'a [String]>,
    steps: usize,
    found: Registered,
}

pub fn read(script: &str, arch: &str) -> Registered {
    let commands = commands(script);
    let mut reader = Reader { arch, ..Reader::default() };
    reader.variables.insert("DPKG_MAINTSCRIPT_ARCH".into(), arch.into());
    reader.variables.insert("DPKG_ROOT".into(), String::new());
    reader.follow(&commands, 0);
    reader.found
}

impl<'a> Reader<'a> {
    fn follow(&mut self, mut commands: &'a [String], depth: usize) {
        while let Some((command, rest)) = commands.split_first() {
            self.steps += 1;
            if depth > MAX_DEPTH || self.steps > MAX_STEPS {
                return;
            }
            commands = rest;

            let words = shlex::split(&self.expand(command)).unwrap_or_default();
            if let Some(name) = function_name(command) {
                let (body, after) = block(rest, |it| function_name(it).is_some(), "}");
                self.functions.insert(name, body);
                commands = after;
            } else if is_loop(command) {
                let (body, after) = block(rest, is_loop, "done");
                self.repeat(&words, body, depth);
                commands = after;
            } else if words == ["case", self.arch, "in"] {
                let (body, after) = block(rest, |it| it.starts_with("case "), "esac");
                self.follow(branch(body, self.arch), depth + 1);
                commands = after;
            } else {
                self.perform(&words, depth);
            }
        }
    }

    fn repeat(&mut self, header: &[String], body: &'a [String], depth: usize) {
        match header {
            [keyword, name, _, values @ ..] if keyword == "for" => {
                for value in values {
                    self.variables.insert(name.clone(), value.clone());
                    self.follow(body, depth + 1);
                }
            }
            _ => self.follow(body, depth + 1),
        }
    }

    fn perform(&mut self, words: &[String], depth: usize) {
        let declares = |word: &&String| ["local", "export", "readonly"].contains(&word.as_str());
        let words = &words[words.iter().take_while(declares).count()..];
        let Some((first, arguments)) = words.split_first() else { return };

        if let Some((name, value)) = first.split_once('=') {
            let value = [&[value.to_owned()], arguments].concat().join(" ");
            if value.len() < MAX_VALUE {
                self.variables.insert(name.to_owned(), value);
            }
        } else if let Some(&body) = self.functions.get(first.as_str()) {
            for (index, argument) in arguments.iter().enumerate() {
                self.variables.insert((index + 1).to_string(), argument.clone());
            }
            self.follow(body, depth + 1);
        } else if first == "ucf" || is_copy_of_default(first, arguments) {
            let mut paths = arguments.iter().filter(|it| it.starts_with('/')).map(ImagePath::new);
            let file = paths.next_back();
            self.found.defaults.extend(paths.next_back().zip(file));
        } else if words.iter().any(|word| word.ends_with("update-alternatives")) {
            self.found.alternatives.extend(alternatives(arguments));
        } else {
            self.found.effects.note(first, arguments);
        }
    }

    /// A variable that is not known stays as it is written.
    fn expand(&self, command: &str) -> String {
        let mut pieces = command.split('$');
        let mut expanded = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (name, rest) = match piece.strip_prefix('{').and_then(|it| it.split_once('}')) {
                Some(braced) => braced,
                None => piece.split_at(piece.find(|it| !is_name(it)).unwrap_or(piece.len())),
            };
            match self.variables.get(name) {
                Some(value) => expanded.extend([value, rest]),
                None => expanded.extend(["$", piece]),
            }
        }
        expanded
    }
}

/// As `cp /usr/share/NAME/rc /etc/NAME.conf`.
fn is_copy_of_default(command: &str, arguments: &[String]) -> bool {
    let [.., from, to] = arguments else { return false };
    ["cp", "install"].contains(&command)
        && from.starts_with("/usr/share/")
        && to.starts_with("/etc/")
        && !to.contains(['$', '`'])
}

/// Reads `--install LINK NAME TARGET PRIORITY [--slave LINK NAME TARGET]...`.
fn alternatives(arguments: &[String]) -> Vec<Alternative> {
    let mut priority = 0;
    let mut found = Vec::new();
    for (index, option) in arguments.iter().enumerate() {
        let [link, name, target, rest @ ..] = &arguments[index + 1..] else { break };
        match option.as_str() {
            "--install" => priority = rest.first().and_then(|it| it.parse().ok()).unwrap_or(0),
            "--slave" => {}
            _ => continue,
        }
        if link.starts_with('/') && !link.contains(['$', '`']) {
            let (link, target) = (ImagePath::new(link), ImagePath::new(target));
            found.push(Alternative { name: name.clone(), link, target, priority });
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn links(script: &str) -> Vec<String> {
        let found = read(script, "amd64").alternatives.into_iter();
        found.map(|it| format!("{} {} {}", it.link, it.target, it.priority)).collect()
    }

    #[test]
    fn alternatives_are_found_through_variables_loops_and_functions() {
        let script = r#"
            # It's the small one.
            variant=tiny
            extra="--slave /usr/bin/c c
                /usr/bin/c.$variant"
            register () {
                for name in a b; do
                    update-alternatives --quiet --install /usr/bin/$name $name \
                        "/usr/bin/x.${variant}" $1
                done
            }
            case "$1" in
                configure) register 15 ;;
            esac
            [ -e /x ] || update-alternatives --install /bin/d d /bin/e 2 $extra
            update-alternatives --install /bin/$(basename $unknown) f /bin/g 3
        "#;
        let expected = [
            "/usr/bin/a /usr/bin/x.tiny 15",
            "/usr/bin/b /usr/bin/x.tiny 15",
            "/bin/d /bin/e 2",
            "/usr/bin/c /usr/bin/c.tiny 2",
        ];
        assert_eq!(links(script), expected);
    }

    #[test]
    fn only_the_branch_for_the_architecture_is_taken() {
        let script = "cpu=${DPKG_MAINTSCRIPT_ARCH}
            case $cpu in
                arm*) cpu=arm ;;
                (x32|amd64)
                    cpu=x86-64
                    ;;
                *) cpu=other ;;
            esac
            update-alternatives --install /a a /a-$cpu 1";
        assert_eq!(links(script), ["/a /a-x86-64 1"]);
        assert_eq!(read(script, "arm64").alternatives[0].target, ImagePath::new("/a-arm"));
    }

    #[test]
    fn a_template_becomes_its_configuration_file() {
        let found =
            read("if true; then ucf --three-way /usr/share/x/rc /etc/x.conf; fi", "all").defaults;
        assert_eq!(found, [(ImagePath::new("/usr/share/x/rc"), ImagePath::new("/etc/x.conf"))]);
        assert_eq!(
            read("cp -p /usr/share/x/rc /etc/x.conf; cp /etc/a /etc/b", "all").defaults,
            found
        );
    }

    #[test]
    fn a_script_shows_what_it_runs_writes_and_makes() {
        let script = "d=/var/lib/a\nmkdir -p $d /var/log /etc/a\ninstall -d -m 700 /run/a
            a-index >$d/index\nln -s /usr/share/a/rc /etc/a/rc\necho 1 > /etc/a/$unknown";
        let triggers = "# interest /no\ninterest-noawait /usr/share/a\ninterest a\nactivate /b";
        let effects = read(script, "all").effects.with_triggers(triggers);

        assert!(effects.runs.contains("a-index"));
        assert_eq!(effects.writes, ["/etc/a/rc", "/var/lib/a/index"].map(ImagePath::new).into());
        assert_eq!(effects.directories, ["/run/a", "/var/lib/a"].map(ImagePath::new).into());
        assert_eq!(effects.watches, [ImagePath::new("/usr/share/a")]);
    }

    #[test]
    fn a_script_that_would_never_end_is_read_to_its_end() {
        let script = "a=x\nf() {\na=$a$a\nf; f; f\n}\nf\nupdate-alternatives --install /a a /b 1";
        assert_eq!(links(script), ["/a /b 1"]);
    }
}
