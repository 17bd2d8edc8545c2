//! Pointing a script's `#!` line at an interpreter in the prefix.

use super::applets;
use super::assembly::Assembly;
use super::closure::{Closure, Reached};
use super::doubts::Doubt;
use crate::source::apt::is_command;
use crate::support::error::Result;
use crate::support::path::ImagePath;
use crate::support::record::Reason;
use crate::support::tree::Node;

/// As much of a `#!` line as Linux reads.
const MAX_LINE: u64 = 256;

impl Closure<'_> {
    pub(super) fn examine_script(
        &mut self,
        file: &mut Reached,
        assembly: &mut Assembly,
    ) -> Result<()> {
        let content = file.entry.content().filter(|_| file.entry.is_executable());
        let Some(content) = content.cloned() else { return Ok(()) };
        let head = content.head(MAX_LINE)?;
        let line = head.split(|&byte| byte == b'\n').next().unwrap_or_default();
        let Some((old, (program, arguments))) =
            str::from_utf8(line).ok().and_then(|it| Some((it, shebang(it)?)))
        else {
            return Ok(());
        };
        let Some(interpreter) = self.interpreter(file, program, assembly) else { return Ok(()) };

        let moved = self.rewrite_line(file, arguments, assembly);
        let arguments = moved.as_deref().unwrap_or(arguments);
        let new = format!("#!{interpreter} {arguments}").trim_end().to_owned();
        if new != old {
            file.entry.node =
                Node::File([new.as_bytes(), &content.bytes()?[line.len()..]].concat().into());
            file.changed("interpreter", old, new);
        }
        Ok(())
    }

    /// The interpreter's place in the prefix. Only a distribution's own script brings one in:
    /// elsewhere, scripts for absent interpreters are common and unused.
    fn interpreter(
        &mut self,
        file: &Reached,
        program: &str,
        assembly: &mut Assembly,
    ) -> Option<ImagePath> {
        if self.rules.unmoved.matches(program.as_bytes()) {
            return None;
        }
        let candidates = match program {
            "/bin/sh" | "/usr/bin/sh" | "sh" if assembly.whole.contains(&self.layout.shell()) => {
                // A package's script may call on a bundled command that the shell has too.
                let is_packaged = self.wanted_owner(&file.entry).is_some();
                return Some(if is_packaged {
                    self.layout.bin().join("sh")
                } else {
                    self.layout.shell()
                });
            }
            _ if program.starts_with('/') => vec![ImagePath::new(program)],
            _ => vec![file.path.parent().join(program), ImagePath::new("/usr/bin").join(program)],
        };
        let is_other =
            |path: &ImagePath| self.view.trace(path).is_some_and(|it| it.real != file.path);
        let is_left = |path: &ImagePath| self.rules.unmoved.covers(path);
        if candidates.iter().any(is_left) {
            return None;
        }
        let Some(path) = candidates.into_iter().find(is_other) else {
            return self.stand_in(file, program, assembly);
        };
        let place = self.layout.place(&path);

        if file.is_relocatable() || !self.is_meant_to_run(file, &path) {
            return (place == path || assembly.whole.contains(&place)).then_some(place);
        }
        let reason = Reason::Interpreter { by: self.layout.place(&file.path) };
        self.keep(&path, &reason);
        self.keep_owner(&path, &reason);
        Some(place)
    }

    /// For an interpreter that none of the packages has.
    fn stand_in(
        &mut self,
        script: &Reached,
        program: &str,
        assembly: &mut Assembly,
    ) -> Option<ImagePath> {
        let deb = self.wanted_owner(&script.entry)?;
        let name = program.rsplit('/').next().unwrap_or(program);
        if let Some(place) = applets::place_of(name.as_bytes(), &self.layout, self.rules, assembly)
        {
            return Some(place);
        }
        if self.chosen.is_asked_for(deb) && is_command(&script.path) {
            self.doubt(script, Doubt::NoInterpreter(program.to_owned()));
        }
        None
    }

    /// A script that merely lies among a package's data is an extra, unless the package says that it
    /// needs the interpreter, or need not say so.
    fn is_meant_to_run(&self, script: &Reached, interpreter: &ImagePath) -> bool {
        let Some(deb) = self.owner(&script.entry) else { return true };
        let is_assumed = self.supplier(interpreter).is_some_and(|it| it.is_essential);
        self.declares(deb, interpreter)
            || is_command(&script.path)
            || (is_assumed && self.chosen.is_whole(deb))
    }
}

/// The interpreter, which is a bare name after `env`, and its arguments.
fn shebang(line: &str) -> Option<(&str, &str)> {
    fn first_word(text: &str) -> (&str, &str) {
        text.trim().split_once(char::is_whitespace).unwrap_or((text.trim(), ""))
    }

    let (program, arguments) = first_word(line.strip_prefix("#!")?);
    // The kernel passes one argument, which is all that `env -S` needs unless it has more.
    let split = arguments.strip_prefix("-S").filter(|it| it.split_whitespace().count() <= 2);
    let (program, arguments) = match program.ends_with("/env") {
        true => first_word(split.unwrap_or(arguments)),
        false => (program, arguments),
    };
    (!program.is_empty() && !program.starts_with('-')).then_some((program, arguments.trim()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn env_may_split_one_argument_off() {
        assert_eq!(shebang("#!/usr/bin/env -S awk -f"), Some(("awk", "-f")));
        assert_eq!(shebang("#!/usr/bin/env -S awk -v a=1 -f"), None);
    }
}
