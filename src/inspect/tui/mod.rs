//! The terminal browser: an image's layers beside its files, with a preview of each.

mod app;
mod draw;
mod preview;
mod screen;
mod tree;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::Duration;

use ratatui::crossterm::event::{self, Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};
use rayon::prelude::*;

use crate::inspect::ScannedImage;
use crate::inspect::summary::Summary;
use crate::oci::image::Image;
use crate::support::error::Result;
use crate::support::progress;
use crate::support::store::Store;
use app::App;
use screen::Screen;

/// How often work in the background is looked at.
const TICK: Duration = Duration::from_millis(30);

pub fn browse(reference: String, image: Image, store: Store) -> Result<()> {
    Screen::require_terminal()?;
    download(&image, &store)?;

    let mut screen = Screen::take()?;
    progress::set_quiet(true);
    let Some((scanned, summary)) = load(&mut screen, reference, image, store)? else {
        return Ok(());
    };

    let mut app = App::new(Arc::new(scanned), summary)?;
    while !app.is_done {
        app.update_preview();
        screen.draw(|frame| draw::browser(frame, &mut app))?;

        let timeout = if app.preview.is_pending() { TICK } else { Duration::from_secs(60) };
        match next_key(timeout)? {
            Some(key) if is_interrupt(key) => break,
            Some(key) => app.press(key.code),
            None => {}
        }
    }
    Ok(())
}

/// Done before the screen is taken, since a download draws its own progress.
fn download(image: &Image, store: &Store) -> Result<()> {
    let remote = image.layers.par_iter().filter(|layer| layer.blob.repository().is_some());
    let unread = remote.filter(|layer| layer.cached_listing(store).is_none());
    unread.try_for_each(|layer| layer.blob.open().map(drop))
}

/// `None` if the user gave up waiting.
fn load(
    screen: &mut Screen,
    reference: String,
    image: Image,
    store: Store,
) -> Result<Option<(ScannedImage, Summary)>> {
    let (title, total) = (reference.clone(), image.size());
    let read = Arc::new(AtomicU64::new(0));
    let counter = read.clone();
    let loader = thread::Builder::new().spawn(move || {
        let on_read = |bytes| {
            counter.fetch_add(bytes, Ordering::Relaxed);
        };
        let scanned = ScannedImage::watched(image, &store, &on_read)?;
        Summary::of(&scanned, reference, 0).map(|summary| (scanned, summary))
    })?;

    while !loader.is_finished() {
        screen.draw(|frame| draw::loading(frame, &title, read.load(Ordering::Relaxed), total))?;
        if next_key(TICK)?.is_some_and(|key| is_interrupt(key) || key.code == KeyCode::Char('q')) {
            return Ok(None);
        }
    }
    loader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).map(Some)
}

/// Returns early, with no key, when the terminal is resized.
fn next_key(timeout: Duration) -> Result<Option<KeyEvent>> {
    Ok(match event::poll(timeout)?.then(event::read).transpose()? {
        Some(Event::Key(key)) if key.kind != KeyEventKind::Release => Some(key),
        _ => None,
    })
}

fn is_interrupt(key: KeyEvent) -> bool {
    key.code == KeyCode::Char('c') && key.modifiers.contains(KeyModifiers::CONTROL)
}
