//! Drawing the browser. Every change has a sign as well as a colour.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length, Percentage};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{Block, BorderType, Gauge, List, ListState, Paragraph, Wrap};

use super::app::{App, Focus};
use super::tree::Node;
use crate::inspect::compare::Change;
use crate::inspect::summary::LayerSummary;
use crate::oci::layer::Kind;
use crate::support::text::{self, printable, size};

/// Deeper rows are not indented further, so that their names stay on the screen.
const MAX_INDENT: usize = 12;

pub fn loading(frame: &mut Frame, reference: &str, read: u64, total: u64) {
    let area = frame.area().centered(Percentage(80), Length(3));
    let block = pane(&format!("Reading {reference}"), true).title_bottom(" q quit ");
    let gauge = Gauge::default().ratio((read as f64 / total.max(1) as f64).min(1.0)).block(block);
    let label = format!("{} of {}", size(read), size(total));
    frame.render_widget(gauge.label(label).gauge_style(Color::Cyan), area);
}

pub fn browser(frame: &mut Frame, app: &mut App) {
    let [top, body, bottom] =
        frame.area().layout(&Layout::vertical([Length(1), Fill(1), Length(1)]));
    header(frame, app, top);
    frame.render_widget(Line::from(hints(app)), bottom);

    if app.focus == Focus::Reading {
        app.page = body.height.saturating_sub(2).into();
        return preview(frame, app, body);
    }
    let [left, right] = body.layout(&Layout::horizontal([Percentage(38), Fill(1)]));
    let halves = Layout::vertical([Percentage(60), Fill(1)]);
    let ([upper_left, lower_left], [upper_right, lower_right]) =
        (left.layout(&halves), right.layout(&halves));

    layers(frame, app, upper_left);
    layer_details(frame, app.summary.layers.get(app.layer), lower_left);
    files(frame, app, upper_right);
    preview(frame, app, lower_right);
}

fn pane(title: &str, has_focus: bool) -> Block<'static> {
    let block = Block::bordered().title(format!(" {} ", printable(title)));
    if has_focus { block.border_type(BorderType::Thick).border_style(Color::Cyan) } else { block }
}

fn highlight(has_focus: bool) -> Style {
    if has_focus { Style::new().reversed() } else { Style::new().bold().underlined() }
}

fn header(frame: &mut Frame, app: &App, area: Rect) {
    let summary = &app.summary;
    let (total, wasted) = (size(summary.size), size(summary.wasted_bytes));
    let figures =
        format!(" {total}, {:.1}% efficient, {wasted} wasted", 100.0 * summary.efficiency);

    let [left, right] = area.layout(&Layout::horizontal([Fill(1), Length(figures.len() as u16)]));
    frame.render_widget(Line::from(printable(&summary.reference)).bold(), left);
    frame.render_widget(figures, right);
}

fn hints(app: &App) -> String {
    let search = printable(&app.filter.search);
    match app.focus {
        Focus::Search => format!("/{search}█   Enter keep  Esc clear"),
        Focus::Reading => "↑↓ PgUp PgDn scroll  Esc back".to_owned(),
        _ if !search.is_empty() => format!("/{search}   n next  Esc clear  Enter open  q quit"),
        _ => {
            "Tab pane  ↑↓ move  Enter open  [ ] layer  / search  c changes only  q quit".to_owned()
        }
    }
}

fn layers(frame: &mut Frame, app: &App, area: Rect) {
    let digits = app.summary.layers.len().to_string().len();
    let lines = app.summary.layers.iter().map(|layer| {
        format!("{:>digits$} {:>8} {}", layer.index, size(layer.size), printable(layer.title()))
    });

    let has_focus = app.focus == Focus::Layers;
    let list =
        List::new(lines).block(pane("Layers", has_focus)).highlight_style(highlight(has_focus));
    frame.render_stateful_widget(
        list,
        area,
        &mut ListState::default().with_selected(Some(app.layer)),
    );
}

fn layer_details(frame: &mut Frame, layer: Option<&LayerSummary>, area: Rect) {
    let Some(layer) = layer else { return };
    let packages = text::join(layer.packages.iter().map(|package| &package.name));
    let lines = [
        Line::from(format!("{} unpacked, files: {}", size(layer.unpacked_size), layer.files)),
        Line::from(printable(layer.title())).bold(),
        Line::from(printable(&packages)),
    ];
    let block = pane(&layer.digest.short(), false);
    frame
        .render_widget(Paragraph::new(lines.to_vec()).wrap(Wrap { trim: true }).block(block), area);
}

/// Only the rows on the screen are built, so a frame costs the same for any number of files.
fn files(frame: &mut Frame, app: &mut App, area: Rect) {
    let has_focus = matches!(app.focus, Focus::Files | Focus::Search);
    let what = if app.filter.changes_only { "Changes in" } else { "Files after" };
    let legend =
        [(Change::Added, "added"), (Change::Changed, "changed"), (Change::Removed, "removed")]
            .map(|(change, word)| format!(" {} {word} ", change.sign()).fg(colour(Some(change))));
    let block =
        pane(&format!("{what} layer {}", app.layer), has_focus).title_bottom(legend.to_vec());

    let inner = block.inner(area);
    let cursor = app.tree.cursor;
    app.page = inner.height.max(1).into();
    let lowest_top = cursor.min(app.tree.row_count().saturating_sub(app.page));
    app.top_row = app.top_row.clamp((cursor + 1).saturating_sub(app.page), lowest_top);

    let is_searching = !app.filter.search.is_empty();
    let nodes = app.tree.rows_from(app.top_row).take(app.page);
    let mut lines: Vec<Line> = nodes.map(|node| file_line(node, is_searching)).collect();
    if lines.is_empty() {
        lines.push(Line::from(if is_searching { "No path matches." } else { "Nothing here." }));
    }

    let list = List::new(lines).block(block).highlight_style(highlight(has_focus));
    let mut state = ListState::default().with_selected(Some(cursor - app.top_row));
    frame.render_stateful_widget(list, area, &mut state);
}

fn file_line(node: &Node, is_searching: bool) -> Line<'static> {
    let name = String::from_utf8_lossy(node.path.name());
    let label = match &node.entry.kind {
        Kind::Directory if node.is_open || is_searching => format!("▾ {name}/"),
        Kind::Directory => format!("▸ {name}/"),
        Kind::Symlink(target) => format!("  {name} → {}", String::from_utf8_lossy(target)),
        _ => format!("  {name}"),
    };
    let (sign, indent) = (node.change.map_or(' ', Change::sign), node.depth.min(MAX_INDENT));
    let line =
        format!("{sign} {:>8} {}{}", size(node.size), "  ".repeat(indent), printable(&label));
    Line::from(line).fg(colour(node.change))
}

fn colour(change: Option<Change>) -> Color {
    match change {
        Some(Change::Added) => Color::Green,
        Some(Change::Changed) => Color::Yellow,
        Some(Change::Removed) => Color::Red,
        None => Color::Reset,
    }
}

fn preview(frame: &mut Frame, app: &App, area: Rect) {
    let Some(node) = app.tree.selected() else {
        return frame.render_widget(pane("Preview", false), area);
    };
    let row = app.scanned.row(&node.path, &node.entry);
    let mut facts =
        vec![format!("{} {}:{}, from layer {}", row.permissions(), row.uid, row.gid, row.layer)];
    facts.extend(row.target.map(|target| format!("link to {target}")));
    if let Some((file, package)) = app.scanned.recorded(&node.path, &node.entry) {
        facts.extend(package.map(|package| package.to_string()));
        facts.push(file.reason.to_string());
    }

    let mut lines: Vec<Line> =
        facts.iter().map(|fact| Line::from(printable(fact)).cyan()).collect();
    match &app.preview.lines {
        Some(contents) => {
            let shown = contents.iter().skip(app.preview.scroll).take(area.height.into());
            lines.extend(shown.map(|line| Line::from(line.as_str())));
        }
        None => lines.push(Line::from("reading…")),
    }

    let is_reading = app.focus == Focus::Reading;
    let text = Paragraph::new(lines).block(pane(&node.path.to_string(), is_reading));
    frame.render_widget(text.wrap(Wrap { trim: false }), area);
}
