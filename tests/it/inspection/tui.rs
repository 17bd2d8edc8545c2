//! `inspect --tui`, in a real tmux of 80 by 24.

use super::fixture::{Image, blob_path, case_with, digest, noise, tar, toolbox_layer};
use crate::harness::tmux::Tmux;
use crate::harness::waiting::awaited;
use crate::harness::{Case, OHPACK, require};

/// Runs the browser, then says how it ended and whether the terminal's modes are as they were.
const SCRIPT: &str = r#"
before=$(stty -g)
sh -c 'echo $$ > pid; exec "$OHPACK" inspect image --tui'
status=$?
[ "$before" = "$(stty -g)" ] && echo "restored after $status" || echo "left raw"
read -r _"#;

struct Terminal(Tmux<'static>);

impl Terminal {
    fn open(case: Case) -> Self {
        case.write("script", SCRIPT);
        let command = move |program: &str| {
            let mut command = case.command(program);
            command.env("OHPACK", OHPACK).env("LC_ALL", "C.UTF-8");
            command
        };
        Self(Tmux::open(command, (80, 24), "sh script"))
    }

    fn press(&self, keys: &str) -> &Self {
        self.0.run(&["send-keys"].into_iter().chain(keys.split(' ')).collect::<Vec<_>>());
        self
    }

    /// Waits for a screen with each of `phrases` and none that starts with `!`. Runs of spaces
    /// count as one.
    #[track_caller]
    fn shows(&self, phrases: &[&str]) -> &Self {
        let is_it = |screen: &str| {
            let words = screen.split_whitespace().collect::<Vec<_>>().join(" ");
            phrases.iter().all(|phrase| match phrase.strip_prefix('!') {
                Some(unwanted) => !words.contains(unwanted),
                None => words.contains(phrase),
            })
        };
        awaited(&phrases.join(", "), || self.0.run(&["capture-pane", "-p"]), is_it);
        self
    }

    #[track_caller]
    fn is_restored_after(&self, status: i32) {
        self.shows(&[&format!("restored after {status}")]);
        assert_eq!(self.0.run(&["display", "-p", "#{alternate_on} #{cursor_flag}"]), "0 1\n");
    }
}

fn sample() -> Case {
    let base = tar().file("etc/gone", "bye").file("etc/kept", "k").file("etc/motd", "old");
    let motd = "welcome \x1b[2J aboard\n".to_owned() + &"line\n".repeat(40) + "the end";
    let top = tar().file("etc/.wh.gone", "").file("etc/motd", motd).file("etc/new", [0x7f, 0, 1]);
    case_with(&[base, toolbox_layer(), top])
}

#[test]
fn changes_are_marked_and_files_are_previewed() {
    require!("tmux");
    let terminal = Terminal::open(sample());
    terminal.shows(&[
        "RUN step 2",
        "- 3 B gone",
        "│ 1 B kept",
        "~ 227 B motd",
        "+ 3 B new",
        "q quit",
    ]);
    terminal.press("c").shows(&["Changes in layer 2", "!kept", "!openhands"]);

    terminal.press("Tab Down").shows(&["/etc/gone", "bye"]);
    terminal.press("Down").shows(&[r"welcome \u{1b}[2J aboard", "!the end"]);
    terminal.press("Enter End").shows(&["the end", "!Layers"]);
    terminal.press("Enter Down").shows(&["0000 7f 00 01"]);
    terminal.press("[").shows(&["Changes in layer 1", "+ 9.0 kB chromium"]);
    terminal.press("q").is_restored_after(0);
}

#[test]
fn a_search_opens_the_way_to_its_matches() {
    require!("tmux");
    let terminal = Terminal::open(sample());
    terminal.shows(&["Layers", "!libsoftokn3"]);
    terminal.press("/ SOFT").shows(&["libsoftokn3.so", "libnss3 3.110", "loaded by", "!motd"]);
    terminal.press("q").shows(&["No path matches"]);
    terminal.press("BSpace Enter Escape").shows(&["motd", "loaded by", "changes only"]);

    for (columns, rows) in [(3, 2), (80, 24)] {
        terminal.0.resize(columns, rows);
        terminal.press("Up");
    }
    terminal.shows(&["Layers"]).press("C-c").is_restored_after(0);
}

#[test]
fn a_signal_restores_the_terminal() {
    require!("tmux");
    for (signal, status) in [("TERM", 143), ("HUP", 129)] {
        let terminal = Terminal::open(sample());
        terminal.shows(&["Layers"]).0.run(&["run-shell", &format!("kill -{signal} $(cat pid)")]);
        terminal.is_restored_after(status);
    }
}

#[test]
fn an_error_while_loading_restores_the_terminal() {
    require!("tmux");
    let (image, case) = (Image::of(&[tar().file("a", "1")]), Case::new());
    image.write(&case, "image");
    case.write(&blob_path("image", &digest(&image.layers[0].blob)), "junk");
    Terminal::open(case).shows(&["corrupt"]).is_restored_after(1);
}

#[test]
fn loading_shows_progress_and_can_be_given_up() {
    require!("tmux");
    let case = case_with(&[tar().file("a", noise(2_000_000))]);
    let first = case.ohpack("inspect image --json").json();
    Image::of(&[tar().file("a", noise(2_000_000)), tar().file("b", noise(500_000))])
        .write(&case, "image");

    // One layer is known, and the cache's record of the other is a pipe that never opens.
    let second = case.ohpack("inspect image --json").json()["layers"][1]["digest"].take();
    assert_ne!(first["layers"][0]["digest"], second);
    let record = &second.as_str().unwrap()["sha256:".len()..];
    case.sh(&format!("cd cache/*/records/findings-*; rm {record}; mkfifo {record}")).ok();

    let terminal = Terminal::open(case);
    terminal.shows(&["Reading oci:image", "2.1 MB of 2.6 MB"]).press("q").is_restored_after(0);
}

#[test]
fn without_a_terminal_it_says_so() {
    sample().ohpack("inspect image --tui").exits(2).says(&["needs a terminal", "--html"]);
}
