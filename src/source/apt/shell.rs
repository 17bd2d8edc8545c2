//! Enough of the shell's syntax to split an install script into commands and blocks.

/// A quote that stays open for longer is taken for a stray one.
const MAX_QUOTED_LINES: usize = 60;

const KEYWORDS: [&str; 6] = ["if", "then", "else", "elif", "do", "{"];

/// One simple command each, without comments or the keywords that lead up to it.
pub fn commands(script: &str) -> Vec<String> {
    let script = script.replace("\\\n", " ");
    let lines: Vec<&str> = script.lines().filter(|it| !it.trim_start().starts_with('#')).collect();

    let mut commands = Vec::new();
    let mut rest = &lines[..];
    while !rest.is_empty() {
        let closes_quotes = |count: &usize| shlex::split(&rest[..*count].join("\n")).is_some();
        let count = (1..=rest.len().min(MAX_QUOTED_LINES)).find(closes_quotes).unwrap_or(1);
        let line = rest[..count].join(" ").replace("&&", ";").replace("||", ";");
        let line = if function_name(&line).is_some() { line.replacen('{', ";", 1) } else { line };
        for command in line.split(';') {
            commands.extend(
                command.split_whitespace().take(1).filter(|it| is_label(it)).map(Into::into),
            );
            commands.push(without_keywords(command).to_owned());
        }
        rest = &rest[count..];
    }
    commands
}

fn without_keywords(command: &str) -> &str {
    match command.trim().split_once(char::is_whitespace) {
        Some((first, rest)) if KEYWORDS.contains(&first) || is_label(first) => {
            without_keywords(rest)
        }
        None if is_label(command.trim()) => "",
        _ => command.trim(),
    }
}

/// The commands under the first label of a `case` that matches `subject`.
pub fn branch<'a>(body: &'a [String], subject: &str) -> &'a [String] {
    let matches = |label: &String| {
        let fits =
            |it: &str| it.strip_suffix('*').map_or(it == subject, |it| subject.starts_with(it));
        is_label(label) && label.split(['(', '|', ')']).any(fits)
    };
    let rest = body.iter().position(matches).map_or(&[][..], |label| &body[label + 1..]);
    rest.split(|it| is_label(it)).next().unwrap_or_default()
}

fn is_label(word: &str) -> bool {
    word.ends_with(')') && !word.trim_start_matches('(').contains(['(', ' '])
}

/// The commands up to the `end` of a block that is open, and those after it.
pub fn block<'a>(
    commands: &'a [String],
    opens: impl Fn(&str) -> bool,
    end: &str,
) -> (&'a [String], &'a [String]) {
    let mut open = 1;
    for (index, command) in commands.iter().enumerate() {
        open += i32::from(opens(command)) - i32::from(command.split(' ').next() == Some(end));
        if open == 0 {
            return (&commands[..index], &commands[index + 1..]);
        }
    }
    (commands, &[])
}

pub fn function_name(command: &str) -> Option<&str> {
    let name = command.split_once("()")?.0.trim();
    name.chars().all(is_name).then_some(name)
}

pub fn is_loop(command: &str) -> bool {
    command.starts_with("for ") || command.starts_with("while ") || command.contains("| while ")
}

pub fn is_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}
