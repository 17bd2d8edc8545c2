//! Pointing a script's `#!` line at an interpreter in the prefix.

use super::assembly::Assembly;
use super::closure::{Closure, Reached};
use crate::error::Result;
use crate::path::ImagePath;
use crate::toolbox::Reason;
use crate::tree::Node;

/// As much of a `#!` line as Linux reads.
const MAX_LINE: u64 = 256;

impl Closure<'_> {
    pub(super) fn examine_script(
        &mut self,
        file: &mut Reached,
        assembly: &mut Assembly,
    ) -> Result<()> {
        let Some(content) = file.entry.content().cloned() else { return Ok(()) };
        let head = content.head(MAX_LINE)?;
        let line = head.split(|&byte| byte == b'\n').next().unwrap_or_default();
        let Some((old, (program, arguments))) =
            str::from_utf8(line).ok().and_then(|it| Some((it, shebang(it)?)))
        else {
            return Ok(());
        };
        let Some(interpreter) = self.interpreter(file, program, assembly) else { return Ok(()) };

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
        assembly: &Assembly,
    ) -> Option<ImagePath> {
        let candidates = match program {
            "/bin/sh" | "/usr/bin/sh" | "sh" if assembly.whole.contains(&self.layout.shell()) => {
                return Some(self.layout.shell());
            }
            _ if program.starts_with('/') => vec![ImagePath::new(program)],
            _ => vec![file.path.parent().join(program), ImagePath::new("/usr/bin").join(program)],
        };
        let is_other =
            |path: &ImagePath| self.view.trace(path).is_some_and(|it| it.real != file.path);
        let path = candidates.into_iter().find(is_other)?;
        let place = self.layout.place(&path);

        if file.is_relocatable() || !self.is_meant_to_run(file, &path) {
            return (place == path || assembly.whole.contains(&place)).then_some(place);
        }
        let reason = Reason::Interpreter { by: self.layout.place(&file.path) };
        self.keep(&path, &reason);
        self.keep_owner(&path, &reason);
        Some(place)
    }

    /// A script that merely lies among a dependency's data is an extra, unless its package says
    /// that it needs the interpreter.
    fn is_meant_to_run(&self, script: &Reached, interpreter: &ImagePath) -> bool {
        let Some(deb) = self.owner(&script.entry) else { return true };
        let supplier = self.view.trace(interpreter).and_then(|found| self.owner(&found.entry));
        let is_declared = supplier.is_some_and(|supplier| {
            self.installed.dependencies(deb).any(|it| it.package.source == supplier.package.source)
        });
        is_declared
            || self.packages.contains(deb.name())
            || self.layout.place(&script.path).parent() == self.layout.bin()
    }
}

/// The interpreter, which is a bare name after `env`, and its arguments.
fn shebang(line: &str) -> Option<(&str, &str)> {
    fn first_word(text: &str) -> (&str, &str) {
        text.trim().split_once(char::is_whitespace).unwrap_or((text.trim(), ""))
    }

    let (program, arguments) = first_word(line.strip_prefix("#!")?);
    let (program, arguments) =
        if program.ends_with("/env") { first_word(arguments) } else { (program, arguments) };
    (!program.is_empty() && !program.starts_with('-')).then_some((program, arguments.trim()))
}
