//! The layout of the screen, and what each key press does.

use std::ops::ControlFlow;
use std::path::Path;
use std::time::Instant;

use anyhow::{Result, bail};
use ratatui::Frame;
use ratatui::buffer::Buffer;
use ratatui::crossterm::event::KeyCode;
use ratatui::layout::{Margin, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;
use rungdb::Bytes;

use super::pager::Motion;
use super::reading::Reading;
use super::tree::{Node, NodeKind, Tree};
use super::view::{self, Action, Hint, Role, View};
use super::widgets::{self, Captions, take_columns, take_lines};
use super::{text, tree};
use crate::open::FollowedFile;
use crate::show;

const MIN_WIDTH: u16 = 30;
const MIN_HEIGHT: u16 = 8;
/// In a narrower window the tree has no preview beside it.
const MIN_PREVIEW_WIDTH: u16 = 60;

const HELP: [[&str; 2]; 17] = [
    ["↑ ↓  k j", "Move by a row"],
    ["PgUp PgDn  Space", "Move by a page"],
    ["Home End  g G", "Go to the first or last row, and stay there"],
    ["→ Enter  l", "Open a folder, key, member or value"],
    ["← Esc  h", "Go back, or close a folder"],
    ["/  in the tree", "Filter by a part of a name, or a glob: user:*:bag"],
    ["/  in a value", "Find a member or field by its exact name"],
    ["#", "Go to a rank, index, stream id or byte"],
    ["Tab  Shift-Tab", "Show a board's next or previous period"],
    ["[ ]", "Show an earlier or later day, week or season"],
    ["x", "Show a value in hexadecimal, or as text"],
    ["c  in a stream", "Show its consumer groups"],
    ["c  in a sorted set", "Show its scores as coordinates"],
    ["?", "Show this help"],
    ["Ctrl-L", "Redraw the screen"],
    ["Ctrl-Z", "Suspend"],
    ["q  Ctrl-C", "Quit"],
];

#[derive(Clone, Copy, PartialEq)]
enum PromptKind {
    Filter,
    Find,
    GoTo,
}

/// A line of text that is being typed in the footer.
struct Prompt {
    kind: PromptKind,
    label: &'static str,
    typed: String,
}

/// A name as it was typed or, if it is in double quotes, with its escapes decoded.
fn typed_name(typed: &str) -> Bytes {
    let words = typed.starts_with('"').then(|| rungdb::split_command(typed).ok()).flatten();
    match words.as_deref() {
        Some([name]) => name.clone(),
        _ => typed.into(),
    }
}

fn action_of(key: KeyCode) -> Option<Action> {
    use KeyCode::*;
    Some(match key {
        Up | Char('k') => Action::Move(Motion::Up),
        Down | Char('j') => Action::Move(Motion::Down),
        PageUp => Action::Move(Motion::PageUp),
        PageDown | Char(' ') => Action::Move(Motion::PageDown),
        Home | Char('g') => Action::Move(Motion::First),
        End | Char('G') => Action::Move(Motion::Last),
        Right | Enter | Char('l') => Action::Open,
        Left | Esc | Backspace | Char('h') => Action::Back,
        Tab => Action::NextPeriod,
        BackTab => Action::PreviousPeriod,
        Char(character) => Action::Letter(character),
        _ => return None,
    })
}

/// The tree, and the views that have been opened from it.
#[derive(Default)]
struct Panes {
    tree: Tree,
    /// The view beside the tree, and the node that it shows.
    preview: Option<(Node, Box<dyn View>)>,
    /// The open views. The last fills the screen.
    stack: Vec<Box<dyn View>>,
}

impl Panes {
    fn act(&mut self, reading: &Reading, action: Action) -> Result<()> {
        let opened = match (self.stack.last_mut(), action) {
            (Some(_), Action::Back) => self.stack.pop().and(None),
            (Some(view), action) => view.act(reading, action)?,
            (None, Action::Move(motion)) => self.tree.go(reading, motion).map(|()| None)?,
            (None, Action::Back) => self.tree.close_folder(reading).map(|()| None)?,
            (None, Action::Open) => self.tree.open(reading)?.as_ref().and_then(view_of),
            (None, _) => None,
        };
        self.stack.extend(opened);
        Ok(())
    }

    fn draw(&mut self, reading: &Reading, mut area: Rect, buffer: &mut Buffer) {
        let draw_view = |view: &mut Box<dyn View>, role, area, buffer: &mut Buffer| {
            widgets::pane(&view.name(), area, buffer, |area, buffer| {
                reading.noting_damage(view.draw(reading, role, area, buffer))
            });
        };
        if let Some(view) = self.stack.last_mut() {
            return draw_view(view, Role::Open, area, buffer);
        }
        let width = match area.width {
            width @ ..MIN_PREVIEW_WIDTH => width,
            width => (width / 5 * 2).min(60),
        };
        let mut selected = None;
        widgets::pane("keys", take_columns(&mut area, width), buffer, |area, buffer| {
            let captions;
            (captions, selected) = reading.noting_damage(self.tree.draw(reading, area, buffer))?;
            Ok(captions)
        });
        if area.is_empty() {
            return;
        }
        let kept = self.preview.take().filter(|(node, _)| Some(node) == selected.as_ref());
        self.preview = kept.or_else(|| Some((selected.clone()?, view_of(selected.as_ref()?)?)));
        match (&mut self.preview, selected) {
            (Some((_, view)), _) => draw_view(view, Role::Preview, area, buffer),
            (None, Some(folder)) => widgets::pane(&folder.name(), area, buffer, |area, buffer| {
                reading.noting_damage(tree::draw_contents(reading, &folder, area, buffer))
            }),
            (None, None) => widgets::pane("", area, buffer, |_, _| Ok(Captions::default())),
        }
    }

    fn hints(&self) -> Vec<Hint> {
        match self.stack.last() {
            Some(view) => [view.hints(), vec![("←", "back")]].concat(),
            None if self.tree.filter().is_empty() => {
                vec![("↑↓", "move"), ("→", "open"), ("←", "close"), ("/", "filter")]
            }
            None => vec![("↑↓", "move"), ("→", "open"), ("/", "filter"), ("Esc", "clear filter")],
        }
    }
}

fn view_of(node: &Node) -> Option<Box<dyn View>> {
    match &node.kind {
        NodeKind::Folder => None,
        NodeKind::Board(name) => Some(view::of_board(name.clone())),
        NodeKind::Key => Some(view::of_key(node.path.clone())),
    }
}

pub struct Browser<'a> {
    path: &'a Path,
    file: FollowedFile<'a>,
    panes: Panes,
    prompt: Option<Prompt>,
    /// Why the last key press failed. It takes the footer's place until the next one.
    failure: Option<anyhow::Error>,
    shows_help: bool,
    /// Whether a read has met a damaged page, after which the handle may refuse intact ones too.
    has_met_damage: bool,
}

impl<'a> Browser<'a> {
    pub fn new(path: &'a Path) -> Self {
        let file = FollowedFile::new(path);
        Self {
            path,
            file,
            panes: Panes::default(),
            prompt: None,
            failure: None,
            shows_help: false,
            has_met_damage: false,
        }
    }

    /// Opens the file, or applies what a writer has committed since the last call.
    pub fn catch_up(&mut self) -> Result<()> {
        self.file.present().map(|_| ())
    }

    /// Closes the file until it is next read.
    pub fn release_file(&mut self) {
        self.file.release();
    }

    /// Handles a key press. It breaks if the user has quit.
    pub fn press(&mut self, key: KeyCode, now: Instant) -> ControlFlow<()> {
        self.failure = None;
        if std::mem::take(&mut self.has_met_damage) {
            self.release_file();
        }
        let was_showing_help = std::mem::take(&mut self.shows_help);
        let is_in_tree = self.panes.stack.is_empty();
        let mut action = None;
        match key {
            _ if self.prompt.is_some() => action = self.edit_prompt(key),
            KeyCode::Char('q') => return ControlFlow::Break(()),
            _ if was_showing_help => {}
            KeyCode::Char('?') => self.shows_help = true,
            KeyCode::Char('/') if is_in_tree => {
                let typed = self.panes.tree.filter().into();
                self.prompt = Some(Prompt { kind: PromptKind::Filter, label: "filter", typed });
            }
            KeyCode::Char('/') => self.open_prompt("/", PromptKind::Find),
            KeyCode::Char('#') => self.open_prompt("#", PromptKind::GoTo),
            KeyCode::Esc if is_in_tree && !self.panes.tree.filter().is_empty() => {
                self.panes.tree.clear_filter();
            }
            _ => action = action_of(key),
        }
        // If the file cannot be read, the next frame says why.
        if let (Some(action), Ok(db)) = (action, self.file.present()) {
            self.failure = self.panes.act(&Reading::new(db, self.path, now), action).err();
        }
        ControlFlow::Continue(())
    }

    /// Opens the prompt for `key`, if the view offers that key.
    fn open_prompt(&mut self, key: &str, kind: PromptKind) {
        let hint = self.panes.hints().into_iter().find(|hint| hint.0 == key);
        self.prompt = hint.map(|(_, label)| Prompt { kind, label, typed: String::new() });
    }

    fn edit_prompt(&mut self, key: KeyCode) -> Option<Action> {
        let mut prompt = self.prompt.take()?;
        match (key, prompt.kind) {
            (KeyCode::Char(character), _) => prompt.typed.push(character),
            (KeyCode::Backspace, _) => _ = prompt.typed.pop(),
            (KeyCode::Esc, PromptKind::Filter) => {
                self.panes.tree.clear_filter();
                return None;
            }
            (KeyCode::Up | KeyCode::Down, PromptKind::Filter) => return action_of(key),
            (KeyCode::Esc, _) | (KeyCode::Enter, PromptKind::Filter) => return None,
            (KeyCode::Enter, _) if prompt.typed.is_empty() => return None,
            (KeyCode::Enter, PromptKind::Find) => {
                return Some(Action::Find(typed_name(&prompt.typed)));
            }
            (KeyCode::Enter, PromptKind::GoTo) => return Some(Action::GoTo(prompt.typed)),
            _ => {}
        }
        if prompt.kind == PromptKind::Filter {
            self.panes.tree.set_filter(&prompt.typed);
        }
        self.prompt = Some(prompt);
        None
    }

    /// Draws the file as it is now. Returns false if a long read is waiting for the next frame.
    pub fn draw(&mut self, frame: &mut Frame, now: Instant) -> bool {
        let mut area = frame.area();
        let buffer = frame.buffer_mut();
        if area.width < MIN_WIDTH || area.height < MIN_HEIGHT {
            let message = format!("Enlarge the window to {MIN_WIDTH} by {MIN_HEIGHT}, or press q.");
            widgets::note(&message, Style::new(), area, buffer);
            return true;
        }
        let header = take_lines(&mut area, 1).inner(Margin::new(1, 0));
        let body_height = area.height - 1;
        let body = take_lines(&mut area, body_height);
        let reading = self.file.present().map(|db| Reading::new(db, self.path, now));

        let keys = reading.as_ref().ok().and_then(|reading| reading.db.dbsize().ok());
        let status = keys.map(|keys| format!("{}, read-only", show::count(keys, "key")));
        let status = status.unwrap_or_default();
        let name = text::label(self.path.as_os_str().as_encoded_bytes());
        let width = header.width.saturating_sub(status.len() as u16 + 2);
        widgets::line(&name, Style::new().bold(), Rect { width, ..header }, buffer);
        Line::from(status.dim()).right_aligned().render(header, buffer);

        match &reading {
            _ if self.shows_help => widgets::pane("help", body, buffer, |area, buffer| {
                let rows = HELP.map(|row| row.map(String::from).to_vec());
                widgets::table(&["press", "to"], &rows, None, area, buffer);
                Ok(Captions::default())
            }),
            Ok(reading) => self.panes.draw(reading, body, buffer),
            Err(error) => {
                widgets::pane("waiting for the file", body, buffer, |_, _| bail!("{error}"))
            }
        }
        self.has_met_damage |= reading.as_ref().is_ok_and(Reading::has_met_damage);
        let is_finished = reading.ok().is_none_or(|reading| reading.is_finished());
        self.draw_footer(area.inner(Margin::new(1, 0)), frame);
        is_finished
    }

    fn draw_footer(&self, area: Rect, frame: &mut Frame) {
        if let Some(Prompt { label, typed, .. }) = &self.prompt {
            let label = Span::styled(format!("{label}: "), widgets::ACCENT.bold());
            let room = usize::from(area.width).saturating_sub(label.width() + 1);
            let end = text::wrapped(&text::inert(typed), room).pop().unwrap_or_default();
            let line = Line::from(vec![label, end.into()]);
            frame.set_cursor_position((area.x + line.width() as u16, area.y));
            return frame.render_widget(line, area);
        }
        if let Some(failure) = &self.failure {
            let message = text::label(failure.to_string().as_bytes());
            return widgets::line(&message, widgets::ERROR, area, frame.buffer_mut());
        }
        let mut hints = match self.shows_help {
            true => vec![("Esc", "back"), ("q", "quit")],
            false => [self.panes.hints(), vec![("?", "help"), ("q", "quit")]].concat(),
        };
        // The first hints give way in a narrow window, so that help and quit always show.
        let width = |&(key, does): &Hint| text::width(key) + does.len() + 3;
        while hints.iter().map(width).sum::<usize>() > usize::from(area.width) + 2 {
            hints.remove(0);
        }
        let spans = hints.into_iter().flat_map(|(key, does)| {
            [Span::styled(key, widgets::ACCENT).bold(), format!(" {does}  ").into()]
        });
        frame.render_widget(Line::from_iter(spans), area);
    }
}
