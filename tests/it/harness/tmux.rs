//! A real terminal: a tmux server of the test's own, with one window.

use std::process::Command;

use super::run;

pub struct Tmux<'a> {
    /// Makes a command with the directory and the variables that the window is to have.
    command: Box<dyn Fn(&str) -> Command + 'a>,
}

impl<'a> Tmux<'a> {
    pub fn open(command: impl Fn(&str) -> Command + 'a, size: (u32, u32), line: &str) -> Self {
        let tmux = Self { command: Box::new(command) };
        let (columns, rows) = (size.0.to_string(), size.1.to_string());
        tmux.run(&["new-session", "-d", "-x", &columns, "-y", &rows, line]);
        tmux
    }

    pub fn resize(&self, columns: u32, rows: u32) {
        self.run(&["resize-window", "-x", &columns.to_string(), "-y", &rows.to_string()]);
    }

    pub fn run(&self, arguments: &[&str]) -> String {
        run(self.client().args(arguments)).ok()
    }

    fn client(&self) -> Command {
        let mut client = (self.command)("tmux");
        client.env_remove("TMUX").args(["-u", "-f", "/dev/null", "-S", "tmux.sock"]);
        client
    }
}

impl Drop for Tmux<'_> {
    fn drop(&mut self) {
        let _ = self.client().arg("kill-server").output();
    }
}
