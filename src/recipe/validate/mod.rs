//! The rules of a recipe that its types do not carry.

mod applications;
mod apt;

use super::Fragment;
use crate::support::error::{Result, error};
use crate::support::path::ImagePath;

/// `/usr/share` has this many bytes, and the prefix overwrites it in place.
pub const MAX_PREFIX: usize = 10;

const SYSTEM_DIRECTORIES: [&str; 12] = [
    "/bin", "/dev", "/etc", "/home", "/lib", "/lib64", "/proc", "/run", "/sbin", "/sys", "/tmp",
    "/usr",
];
const SHARED_DIRECTORIES: [&str; 5] = ["/mnt", "/opt", "/root", "/srv", "/var"];

pub fn prefix(text: &str) -> Result<ImagePath> {
    let prefix = ImagePath::new(text);
    if !text.starts_with('/') || prefix.is_root() || !is_plain(text, "/._-") {
        return Err(error!(
            Recipe,
            "the prefix must be an absolute path of letters, digits and . _ -"
        ));
    }
    let length = prefix.as_bytes().len();
    if length > MAX_PREFIX {
        return Err(error!(Recipe, "the prefix has {length} bytes, and the limit is {MAX_PREFIX}")
            .help(
                "it is written over paths inside programs; choose a shorter one, such as /tools",
            ));
    }
    let in_system = SYSTEM_DIRECTORIES.iter().any(|it| prefix.starts_with(&ImagePath::new(it)));
    if in_system || SHARED_DIRECTORIES.iter().any(|it| prefix == ImagePath::new(it)) {
        return Err(error!(
            Recipe,
            "{prefix} belongs to the base, and a prefix hides what is there"
        )
        .help("choose a directory of its own, such as /tools"));
    }
    Ok(prefix)
}

pub fn check(fragment: &Fragment, prefix: &ImagePath) -> Result<()> {
    let rules = Rules { fragment, prefix };
    rules.packages()?;
    applications::check(&rules)?;
    rules.files()?;
    rules.wrappers()?;
    rules.image()?;
    rules.fit()
}

struct Rules<'a> {
    fragment: &'a Fragment,
    prefix: &'a ImagePath,
}

impl Rules<'_> {
    fn packages(&self) -> Result<()> {
        let document = &self.fragment.document;
        self.apt(&document.apt)?;
        self.one_package_each(&document.conda.packages, "conda.packages")?;
        self.one_package_each(&document.python.packages, "python.packages")
    }

    fn one_package_each(&self, lines: &[String], key: &str) -> Result<()> {
        lines
            .iter()
            .enumerate()
            .try_for_each(|(index, it)| self.one_package(it, format!("{key}.{index}")))
    }

    fn one_package(&self, line: &str, key: String) -> Result<()> {
        let one = !line.trim().is_empty() && !line.trim().starts_with('-') && !line.contains('\n');
        self.require(one, key, "this does not name one package")
    }

    fn files(&self) -> Result<()> {
        let document = &self.fragment.document;
        for (index, files) in document.files.iter().enumerate() {
            let given =
                [&files.from, &files.text, &files.concatenate].into_iter().flatten().count();
            let key = format!("files.{index}");
            self.require(given == 1, &key, "give exactly one of `from`, `text` and `concatenate`")?;
            let is_typed = files.from.iter().all(|from| !from.contains(char::is_control));
            let escape = "a backslash in this path has made a control character; write /";
            self.require(is_typed, format!("{key}.from"), escape)?;
            self.absolute(&files.to, format!("{key}.to"))?;
            let key = format!("{key}.mode");
            let is_octal = || self.fragment.source.spelling(&key).starts_with("0o");
            let octal = files.mode.is_none_or(|mode| mode <= 0o7777 && is_octal());
            self.require(octal, &key, "write a mode in octal, such as 0o755")?;
        }
        for (index, program) in document.program.iter().enumerate() {
            self.in_prefix(program.to.as_deref(), format!("program.{index}.to"))?;
        }
        for (index, git) in document.git.iter().enumerate() {
            self.absolute(&git.to, format!("git.{index}.to"))?;
            let words = [Some(&git.url), git.reference.as_ref()].into_iter().flatten();
            let plain = words.clone().all(|word| !word.is_empty() && !word.starts_with('-'));
            self.require(
                plain,
                format!("git.{index}"),
                "`url` and `ref` cannot be empty or start with -",
            )?;
        }
        for (index, from) in document.from_image.iter().enumerate() {
            let key = format!("from_image.{index}");
            let takes = !from.paths.is_empty() || !from.programs.is_empty();
            self.require(takes, &key, "say which `paths` or `programs` to take")?;
            self.require(
                from.to.is_none() || from.paths.len() == 1,
                &key,
                "`to` needs exactly one of `paths`",
            )?;
            from.paths.iter().chain(&from.to).try_for_each(|path| self.absolute(path, &key))?;
        }
        for (index, link) in document.link.iter().enumerate() {
            self.absolute(&link.path, format!("link.{index}.path"))?;
            self.require(!link.target.is_empty(), format!("link.{index}.target"), "this is empty")?;
        }
        let may_run = document.trigger.is_empty() || self.fragment.source.directory.is_none();
        self.require(may_run, "trigger", "only a built-in definition may run programs in a build")?;
        for (index, patch) in document.patch.iter().enumerate() {
            self.require(!patch.from.is_empty(), format!("patch.{index}.from"), "this is empty")?;
        }
        Ok(())
    }

    fn wrappers(&self) -> Result<()> {
        for (index, wrapper) in self.fragment.document.wrapper.iter().enumerate() {
            let key = format!("wrapper.{index}");
            let plain = is_word(&wrapper.name, "+._-");
            self.require(
                plain,
                format!("{key}.name"),
                "a wrapper's name has letters, digits and + . _ -",
            )?;
            let one = wrapper.exec.is_some() != wrapper.script.is_some();
            self.require(one, &key, "give exactly one of `exec` and `script`")?;
            let named = wrapper
                .exec
                .as_ref()
                .is_none_or(|it| it.first().is_some_and(|it| !it.contains('=')));
            self.require(
                named,
                format!("{key}.exec"),
                "begin with the program, and put variables in `env`",
            )?;
            let mut texts = wrapper.exec.iter().flatten().chain(wrapper.env.values());
            self.require(
                !texts.any(|text| text.contains('\0')),
                &key,
                "a program cannot be given NUL",
            )?;
            self.variables(wrapper.env.keys(), format!("{key}.env"))?;
            if wrapper.script.is_some() {
                self.exportable(wrapper.env.keys(), format!("{key}.env"))?;
            }
            self.in_prefix(wrapper.to.as_deref(), format!("{key}.to"))?;
        }
        Ok(())
    }

    fn image(&self) -> Result<()> {
        let document = &self.fragment.document;
        self.variables(document.image.env.keys(), "image.env")?;
        document.image.workdir.iter().try_for_each(|path| self.absolute(path, "image.workdir"))?;
        for (index, check) in document.check.iter().enumerate() {
            self.require(
                !check.run.is_empty(),
                format!("check.{index}.run"),
                "name a program to run",
            )?;
        }
        Ok(())
    }

    fn fit(&self) -> Result<()> {
        let document = &self.fragment.document;
        document.workspace.iter().try_for_each(|path| self.absolute(path, "workspace"))?;
        for (index, path) in document.ensure.iter().enumerate() {
            self.absolute(path, format!("ensure.{index}"))?;
        }

        let Some(user) = &document.user else { return Ok(()) };
        let plain = is_plain(&user.name, "._-")
            && user.name.starts_with(|c: char| c.is_alphabetic() || c == '_');
        self.require(
            plain,
            "user.name",
            "an account's name starts with a letter, then digits and . _ -",
        )?;
        for (key, path) in [("user.home", &user.home), ("user.shell", &user.shell)] {
            let Some(path) = path else { continue };
            self.absolute(path, key)?;
            self.require(!path.contains(':'), key, "/etc/passwd cannot hold a colon")?;
        }
        Ok(())
    }

    fn variables<'a>(
        &self,
        mut names: impl Iterator<Item = &'a String>,
        key: impl AsRef<str>,
    ) -> Result<()> {
        let valid = names.all(|name| !name.is_empty() && !name.contains(['=', '\0']));
        self.require(valid, key, "a variable's name cannot be empty or hold =")
    }

    /// A script gets its variables from the shell, which takes fewer names than a program does.
    fn exportable<'a>(
        &self,
        mut names: impl Iterator<Item = &'a String>,
        key: String,
    ) -> Result<()> {
        let is_identifier =
            |name: &str| is_plain(name, "_") && !name.starts_with(|c: char| c.is_ascii_digit());
        let Some(name) = names.find(|name| !is_identifier(name)) else { return Ok(()) };
        let fault = error!(Recipe, "a shell script cannot have a variable called `{name}`").help(
            "use letters, digits and _, with no digit first; a wrapper with `exec` takes any name",
        );
        Err(self.fragment.blame(key)(fault))
    }

    fn absolute(&self, path: &str, key: impl AsRef<str>) -> Result<()> {
        self.require(
            !path.contains(char::is_control),
            &key,
            "this path holds a control character",
        )?;
        let example = format!("this path must be absolute, such as {}", self.prefix.join(path));
        self.require(path.starts_with('/'), key, &example)
    }

    fn in_prefix(&self, path: Option<&str>, key: String) -> Result<()> {
        let below = |path: &str| {
            path.starts_with('/') && ImagePath::new(path).parent().starts_with(self.prefix)
        };
        self.require(
            path.is_none_or(below),
            key,
            &format!("this path must be under {}", self.prefix),
        )
    }

    fn require(&self, holds: bool, key: impl AsRef<str>, otherwise: &str) -> Result<()> {
        if holds { Ok(()) } else { Err(self.fragment.blame(key)(error!(Recipe, "{otherwise}"))) }
    }
}

fn is_plain(text: &str, punctuation: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

/// Cannot be taken for an option.
fn is_word(text: &str, punctuation: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric()) && is_plain(text, punctuation)
}
