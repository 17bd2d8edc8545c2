//! Reading the tracer's log: which program asked for which file, and whether it was there.

use std::collections::HashMap;

use crate::support::path::ImagePath;

const FORKS: [&str; 4] = ["clone", "clone3", "fork", "vfork"];

#[derive(Debug, PartialEq)]
pub struct Call {
    /// As it was started: a script, and not its interpreter.
    pub program: ImagePath,
    pub path: ImagePath,
    pub is_found: bool,
}

/// `PID NAME(ARGUMENTS) = RESULT`
struct Line<'a> {
    pid: &'a str,
    name: &'a str,
    arguments: &'a str,
    result: &'a str,
}

/// The calls that name an absolute path, in their order.
pub fn parse(log: &str) -> Vec<Call> {
    let lines: Vec<Line> = log.lines().filter_map(Line::parse).collect();
    // A child's calls can come before the one that made it returns.
    let forks = lines.iter().filter(|line| FORKS.contains(&line.name));
    let parents: HashMap<&str, &str> = forks.map(|line| (line.result, line.pid)).collect();

    let mut programs: HashMap<&str, ImagePath> = HashMap::new();
    let mut calls = Vec::new();
    for line in &lines {
        let lineage = std::iter::successors(Some(line.pid), |pid| parents.get(pid).copied());
        let program = lineage.take(parents.len() + 1).find_map(|pid| programs.get(pid)).cloned();
        let (path, is_found) = (line.path(), !line.result.contains("ENOENT"));

        let started = path.clone().filter(|_| line.name == "execve" && line.result == "0");
        programs.extend(started.or(program.clone()).map(|it| (line.pid, it)));
        calls.extend(program.zip(path).map(|(program, path)| Call { program, path, is_found }));
    }
    calls
}

impl<'a> Line<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let (pid, call) = text.split_once(' ')?;
        let (name, rest) = call.trim_start().split_once('(')?;
        let (arguments, result) = rest.rsplit_once(" = ")?;
        Some(Self { pid, name, arguments, result })
    }

    fn path(&self) -> Option<ImagePath> {
        let bytes = hex::decode(self.arguments.split('"').nth(1)?.replace("\\x", "")).ok()?;
        bytes.starts_with(b"/").then(|| ImagePath::new(bytes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_child_is_its_parents_program_until_it_starts_another() {
        let log = r#"
            7  execve("\x2f\x61", ["\x61"], 0x7ffd /* 2 vars */) = 0
            8  execve("\x2f\x78", ["\x78"], 0x7ffd /* 2 vars */) = -1 ENOENT (No such file)
            8  execve("\x2f\x62", ["\x62"], 0x7ffd /* 2 vars */) = 0
            7  vfork()                           = 8
            8  openat(AT_FDCWD, "\x79", O_RDONLY) = 3
            8  openat(AT_FDCWD, "\x2f\x7a", O_RDONLY) = 3
            7  access("\x2f\x7a", R_OK"#;
        let log: Vec<&str> = log.lines().map(str::trim).collect();

        let calls = parse(&log.join("\n")).into_iter();
        let calls: Vec<_> =
            calls.map(|it| format!("{} {} {}", it.program, it.path, it.is_found)).collect();
        assert_eq!(calls, ["/a /x false", "/a /b true", "/b /z true"]);
    }
}
