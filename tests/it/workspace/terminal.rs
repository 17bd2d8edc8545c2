//! A shell to type in and read from.

use super::engine::Site;
use crate::harness::tmux::Tmux;
use crate::harness::waiting::awaited;

pub struct Terminal<'a> {
    site: &'a Site,
    pub tmux: Tmux<'a>,
}

impl<'a> Terminal<'a> {
    /// 200 columns by 50 rows, with a shell that has the site's variables.
    pub fn open(site: &'a Site) -> Self {
        let tmux = Tmux::open(|program| site.command(program), (200, 50), "bash --norc");
        tmux.run(&["set-option", "status", "off"]);
        tmux.resize(200, 50);
        Self { site, tmux }
    }

    /// Runs a command line on a clear screen, and then shows `status=N.`.
    pub fn start(&self, line: &str) {
        self.site.case.write("line.sh", format!("{line}\necho \"status=$?.\"\n"));
        self.enter("clear");
        awaited("a clear screen", || self.screen(), |screen| screen.trim().lines().count() == 1);
        self.enter("bash line.sh");
    }

    pub fn enter(&self, text: &str) {
        self.tmux.run(&["send-keys", "-l", text]);
        self.press("Enter");
    }

    pub fn press(&self, key: &str) {
        self.tmux.run(&["send-keys", key]);
    }

    /// Waits for `text`, and returns the whole screen.
    #[track_caller]
    pub fn shows(&self, text: &str) -> String {
        awaited(text, || self.screen(), |screen| screen.contains(text))
    }

    fn screen(&self) -> String {
        self.tmux.run(&["capture-pane", "-pJ"])
    }
}
