//! The commands of a shell script, as far as can be told without running it.

/// Words after which a command starts.
const BEFORE_A_COMMAND: [&str; 15] =
    ["&&", "||", "|", ";", "(", ")", "{", "}", "!", "if", "then", "elif", "else", "fi", "exec"];

/// These change nothing, unless their output goes to a file.
const WITHOUT_EFFECT: [&str; 14] = [
    "echo", "printf", "cat", "set", "export", "unset", "exit", "true", "false", ":", "[", "[[",
    "test", "compgen",
];

/// The name of each command that may change a file. A line that cannot be read counts as `sh`.
pub fn with_effects(script: &str) -> Vec<String> {
    let (joined, mut found) = (script.replace("\\\n", " "), Vec::new());
    let mut lines = joined.lines();
    while let Some(line) = lines.next() {
        let Some(words) = shlex::split(&line.replace(';', " ; ")) else {
            found.push("sh".into());
            continue;
        };
        let document = line.split_once("<<").and_then(|(_, rest)| rest.split_whitespace().next());
        if let Some(end) = document.map(|it| it.trim_matches(['-', '\'', '"'])) {
            lines.by_ref().take_while(|line| line.trim() != end).for_each(drop);
        }
        let commands = words.split(|word| BEFORE_A_COMMAND.contains(&word.as_str()));
        found.extend(commands.filter_map(name_if_effective));
    }
    found
}

fn name_if_effective(words: &[String]) -> Option<String> {
    let is_assignment =
        |word: &&String| word.contains('=') && !word.contains("$(") && !word.contains('`');
    let first = words.iter().find(|word| !is_assignment(word))?;
    let name = first.rsplit('/').next().unwrap_or_default();

    let text = words.join(" ");
    let is_message = |to: &str| {
        to.starts_with(['&', '>']) || to.starts_with("/dev/") || to.ends_with(".messages.txt")
    };
    let mut outputs = text.split('>').skip(1).filter_map(|rest| rest.split_whitespace().next());
    let is_quiet = WITHOUT_EFFECT.contains(&name) || first.starts_with('>');
    (!is_quiet || !outputs.all(is_message)).then(|| name.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_and_tests_have_no_effect() {
        for (script, expected) in [
            (
                "#!/bin/sh\nset -e\n# don't\necho 'run: make; make' >> \"${PREFIX}/.messages.txt\"",
                "",
            ),
            ("cat <<'EOF' >>$PREFIX/.messages.txt\nrm it's\nEOF\nA=1 ln -s a b", "ln"),
            ("if ! compgen -G x > /dev/null; then\n \"${PREFIX}/bin\"/dot -c || true\nfi", "dot"),
            (
                "{ $PREFIX/bin/a 2>&1 &&\n b \\\n c\n} || (\n echo no\n) >> $PREFIX/.messages.txt",
                "a b",
            ),
            ("echo x >$PREFIX/etc/settings\nA=$(date)", "echo A=$(date)"),
            ("echo \"one\ntwo\"", "sh sh"),
        ] {
            assert_eq!(with_effects(script).join(" "), expected, "{script}");
        }
    }
}
