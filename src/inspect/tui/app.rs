//! What the browser shows, and what each key does to it.

use std::sync::Arc;

use ratatui::crossterm::event::KeyCode;

use super::preview::Preview;
use super::tree::{FileTree, Filter};
use crate::inspect::ScannedImage;
use crate::inspect::summary::Summary;
use crate::oci::layer::Kind;
use crate::support::error::Result;

#[derive(Clone, Copy, PartialEq)]
pub enum Focus {
    Layers,
    Files,
    Search,
    /// The preview, on the whole screen.
    Reading,
}

pub struct App {
    pub scanned: Arc<ScannedImage>,
    pub summary: Summary,
    pub layer: usize,
    pub tree: FileTree,
    pub filter: Filter,
    pub preview: Preview,
    pub focus: Focus,
    /// The first row of the tree on the screen, and how many rows a page key moves.
    pub top_row: usize,
    pub page: usize,
    pub is_done: bool,
}

impl App {
    pub fn new(scanned: Arc<ScannedImage>, summary: Summary) -> Result<Self> {
        let layer = scanned.layers.len().saturating_sub(1);
        let mut tree = FileTree::after(&scanned, layer);
        tree.apply(&Filter::default());
        Ok(Self {
            preview: Preview::new(scanned.clone())?,
            scanned,
            summary,
            layer,
            tree,
            filter: Filter::default(),
            focus: Focus::Layers,
            top_row: 0,
            page: 1,
            is_done: false,
        })
    }

    pub fn update_preview(&mut self) {
        let entry = self.tree.selected().map(|node| &node.entry);
        self.preview.follow(entry.filter(|entry| entry.kind == Kind::File));
    }

    pub fn press(&mut self, key: KeyCode) {
        match (self.focus, self.distance(key)) {
            (Focus::Search, _) => self.press_in_search(key),
            (Focus::Layers, Some(distance)) => self.move_layer(distance),
            (Focus::Files, Some(distance)) => self.tree.move_by(distance),
            (Focus::Reading, Some(distance)) => self.preview.scroll_by(distance),
            (Focus::Reading, None) => {
                if matches!(key, KeyCode::Esc | KeyCode::Enter | KeyCode::Char('q')) {
                    self.focus = Focus::Files;
                }
            }
            (_, None) => self.press_in_panes(key),
        }
    }

    fn distance(&self, key: KeyCode) -> Option<isize> {
        Some(match key {
            KeyCode::Up | KeyCode::Char('k') => -1,
            KeyCode::Down | KeyCode::Char('j') => 1,
            KeyCode::PageUp => -(self.page as isize),
            KeyCode::PageDown => self.page as isize,
            KeyCode::Home | KeyCode::Char('g') => isize::MIN,
            KeyCode::End | KeyCode::Char('G') => isize::MAX,
            _ => return None,
        })
    }

    fn press_in_panes(&mut self, key: KeyCode) {
        use KeyCode::{BackTab, Char, Enter, Esc, Left, Right, Tab};

        match (key, self.focus) {
            (Char('q'), _) => self.is_done = true,
            (Char('/'), _) => self.focus = Focus::Search,
            (Char('n'), _) => self.tree.select_match(&self.filter.search, self.tree.cursor + 1),
            (Char('['), _) => self.move_layer(-1),
            (Char(']'), _) => self.move_layer(1),
            (Char('c'), _) => {
                self.filter.changes_only ^= true;
                self.tree.apply(&self.filter);
            }
            (Esc, _) => self.end_search(),
            (Tab | BackTab | Enter | Right | Char('l'), Focus::Layers) => self.focus = Focus::Files,
            (Tab | BackTab, _) => self.focus = Focus::Layers,
            (Enter | Char(' '), Focus::Files) => self.activate(),
            (Right | Char('l'), _) => self.tree.set_open(true, &self.filter),
            (Left | Char('h'), Focus::Files) => self.close_or_go_up(),
            _ => {}
        }
    }

    fn press_in_search(&mut self, key: KeyCode) {
        match key {
            KeyCode::Char(letter) => self.filter.search.push(letter),
            KeyCode::Backspace => drop(self.filter.search.pop()),
            KeyCode::Esc | KeyCode::Enter | KeyCode::Down | KeyCode::Tab => {
                self.focus = Focus::Files;
                if key == KeyCode::Esc {
                    self.end_search();
                }
                return;
            }
            _ => return,
        }
        self.tree.apply(&self.filter);
        self.tree.select_match(&self.filter.search, 0);
    }

    fn end_search(&mut self) {
        self.filter.search.clear();
        self.tree.reveal_selected();
        self.tree.apply(&self.filter);
    }

    fn activate(&mut self) {
        match self.tree.selected() {
            Some(node) if node.is_directory() => self.tree.set_open(!node.is_open, &self.filter),
            Some(_) => self.focus = Focus::Reading,
            None => {}
        }
    }

    fn close_or_go_up(&mut self) {
        match self.tree.selected() {
            Some(node) if node.is_directory() && node.is_open && self.filter.search.is_empty() => {
                self.tree.set_open(false, &self.filter);
            }
            Some(node) if node.depth > 0 => self.tree.select(&node.path.parent()),
            _ => self.focus = Focus::Layers,
        }
    }

    fn move_layer(&mut self, distance: isize) {
        let last = self.scanned.layers.len().saturating_sub(1);
        let layer = self.layer.saturating_add_signed(distance).min(last);
        if layer == self.layer {
            return;
        }

        let previous = std::mem::replace(&mut self.tree, FileTree::after(&self.scanned, layer));
        self.layer = layer;
        self.tree.apply(&self.filter);
        if let Some(node) = previous.selected() {
            self.tree.select(&node.path);
        }
    }
}
