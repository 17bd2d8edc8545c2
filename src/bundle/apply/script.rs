//! Pointing a script at an interpreter in the prefix.

use super::edits::Edits;
use crate::bundle::decide::To;
use crate::bundle::layout::PrefixPath;
use crate::bundle::patch::{self, Patch};
use crate::bundle::scan::Shebang;
use crate::support::error::{Result, error};
use crate::support::tree::Content;

/// Takes over the splices among the line's arguments.
pub fn first_line(old: &Shebang, to: &To, edits: &mut Edits) -> Result<()> {
    let (To::Path { place: interpreter, .. } | To::PaddedLine(interpreter)) = to else {
        return Ok(());
    };

    let inside = edits.splices.extract_if(.., |it| old.arguments.contains(&it.offset));
    let inside = inside.map(|it| Patch { offset: it.offset - old.arguments.start, ..it });
    let arguments = patch::splice(old.arguments().as_bytes(), inside.collect())?;
    let new = Shebang::line_for(interpreter, &String::from_utf8_lossy(&arguments));
    if new == old.line {
        return Ok(());
    }

    edits.record("interpreter", &old.line, &new);
    if let To::PaddedLine(_) = to {
        let spaces = " ".repeat(old.line.len().saturating_sub(new.len()));
        edits.overwrites.push(Patch::new(0, &old.line, new + &spaces));
    } else {
        edits.splices.push(Patch::new(0, &old.line, new));
    }
    Ok(())
}

/// Puts `script` aside, and returns what starts it there.
pub fn launcher(
    place: &PrefixPath,
    script: Content,
    line: &Shebang,
    interpreter: &PrefixPath,
    shell: &PrefixPath,
    edits: &mut Edits,
) -> Result<Content> {
    let real = place.aside();

    // Like the kernel, it passes all the line's arguments as one.
    let words = [
        interpreter.in_image().as_bytes(),
        line.arguments().as_bytes(),
        real.in_image().as_bytes(),
    ];
    let command = shlex::bytes::try_join(words.into_iter().filter(|it| !it.is_empty()))
        .map_err(|_| error!(Source, "its `#!` line holds a NUL"))?;
    let text = [format!("#!{shell}\nexec ").as_bytes(), &command, b" \"$@\"\n"].concat();

    edits.record("launcher", &line.line, format!("{interpreter} {real}"));
    edits.files.push((real, script, 0o755));
    Ok(text.into())
}
