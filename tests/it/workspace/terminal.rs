//! A real terminal to type in and read from: a tmux server of the test's own.

use super::engine::Site;
use crate::harness::run;
use crate::harness::waiting::awaited;

pub struct Terminal<'a>(&'a Site);

impl<'a> Terminal<'a> {
    /// 200 columns by 50 rows, with a shell that has the site's variables.
    pub fn open(site: &'a Site) -> Self {
        let terminal = Self(site);
        terminal.tmux(&["new-session", "-d", "-x", "200", "-y", "50", "bash --norc"]);
        terminal.tmux(&["set-option", "status", "off"]);
        terminal.resize(200, 50);
        terminal
    }

    /// Runs a command line on a clear screen, and then shows `status=N.`.
    pub fn start(&self, line: &str) {
        self.0.case.write("line.sh", format!("{line}\necho \"status=$?.\"\n"));
        self.enter("clear");
        awaited("a clear screen", || self.screen(), |screen| screen.trim().lines().count() == 1);
        self.enter("bash line.sh");
    }

    pub fn enter(&self, text: &str) {
        self.tmux(&["send-keys", "-l", text]);
        self.press("Enter");
    }

    pub fn press(&self, key: &str) {
        self.tmux(&["send-keys", key]);
    }

    pub fn resize(&self, columns: u32, rows: u32) {
        self.tmux(&["resize-window", "-x", &columns.to_string(), "-y", &rows.to_string()]);
    }

    /// Waits for `text`, and returns the whole screen.
    #[track_caller]
    pub fn shows(&self, text: &str) -> String {
        awaited(text, || self.screen(), |screen| screen.contains(text))
    }

    fn screen(&self) -> String {
        self.tmux(&["capture-pane", "-pJ"])
    }

    fn tmux(&self, arguments: &[&str]) -> String {
        run(self.0.command("tmux").args(["-f", "/dev/null", "-S", "tmux.sock"]).args(arguments))
            .ok()
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        let _ = run(self.0.command("tmux").args(["-S", "tmux.sock", "kill-server"]));
    }
}
