//! `top` on a terminal.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;
use std::{iter, thread};

use anyhow::{Context, Result, bail};
use jtally_profile::report::{Measure, Profile, Series};
use ratatui::crossterm::event::{self, Event, KeyCode, KeyEvent, KeyModifiers};
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Row, Table, TableState};
use ratatui::{DefaultTerminal, Frame};

use super::feed::Feed;
use super::figures::{self, ThreadLine, percent};
use crate::table::{BAR_WIDTH, blocks};
use crate::visit::Visit;

const KEYS: [(&str, &str); 5] =
    [("↑↓", "pick a thread"), ("s", "sort by self or total"), ("e", "next event"), ("space", "pause"), ("q", "quit")];

pub fn show(visit: &Visit, feed: &mut Feed) -> Result<()> {
    let outcome = ratatui::try_init().context("cannot take over the terminal; try --plain").and_then(|mut terminal| {
        View { title: visit.jvm().to_string(), ..View::default() }.follow(&mut terminal, visit, feed)
    });
    // After a hang-up there is no terminal left to restore.
    let _ = ratatui::try_restore();
    outcome.and_then(|()| visit.end())
}

/// On a thread of its own, because crossterm never returns once the terminal has hung up.
fn read_events() -> Receiver<Event> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || iter::from_fn(|| event::read().ok()).try_for_each(|event| sender.send(event)));
    receiver
}

#[derive(Default)]
struct View {
    title: String,
    profile: Option<Profile>,
    /// `None` for the first that has samples.
    measure: Option<Measure>,
    /// The thread whose methods are shown; `None` for all.
    thread: Option<String>,
    by_total: bool,
    is_paused: bool,
}

impl View {
    fn follow(&mut self, terminal: &mut DefaultTerminal, visit: &Visit, feed: &mut Feed) -> Result<()> {
        let events = read_events();
        let mut is_stale = true;
        while visit.goes_on(Duration::ZERO) {
            // The feed is read during a pause too: that is what frees its memory.
            if let Some(profile) = feed.poll()?.filter(|_| !self.is_paused) {
                self.profile = Some(profile);
                is_stale = true;
            }
            if is_stale {
                terminal.draw(|frame| self.draw(frame))?;
            }
            is_stale = match events.recv_timeout(Duration::from_millis(100)) {
                Ok(Event::Key(key)) if !self.press(key) => break,
                Ok(_) => true,
                Err(RecvTimeoutError::Timeout) => false,
                Err(RecvTimeoutError::Disconnected) => bail!("cannot read the keyboard; try --plain"),
            };
        }
        Ok(())
    }

    /// False to quit.
    fn press(&mut self, key: KeyEvent) -> bool {
        match key.code {
            KeyCode::Char('c') if key.modifiers.contains(KeyModifiers::CONTROL) => return false,
            KeyCode::Esc if self.thread.is_some() => self.thread = None,
            KeyCode::Char('q' | 'Q') | KeyCode::Esc => return false,
            KeyCode::Char('s') => self.by_total = !self.by_total,
            KeyCode::Char(' ') => self.is_paused = !self.is_paused,
            KeyCode::Char('e') | KeyCode::Tab => self.next_measure(),
            KeyCode::Down | KeyCode::Char('j') => self.move_selection(1),
            KeyCode::Up | KeyCode::Char('k') => self.move_selection(-1),
            _ => {}
        }
        true
    }

    fn shown(&self) -> Option<(&Profile, &Series)> {
        let profile = self.profile.as_ref()?;
        Some((profile, self.measure.map_or(profile.series.first(), |measure| profile.series(measure))?))
    }

    fn next_measure(&mut self) {
        let current = self.measure.or(self.shown().map(|(_, series)| series.measure));
        let mut measures = self.profile.iter().flat_map(|profile| &profile.series).map(|series| series.measure);
        self.measure = measures.find(|&measure| Some(measure) > current);
    }

    /// Row 0 stands for all threads.
    fn selected_row(&self, threads: &[ThreadLine]) -> Option<usize> {
        let Some(name) = &self.thread else { return Some(0) };
        threads.iter().position(|line| &line.name == name).map(|index| index + 1)
    }

    fn move_selection(&mut self, step: isize) {
        let threads = self.shown().map(|(profile, series)| figures::threads(profile, series)).unwrap_or_default();
        let row = self.selected_row(&threads).unwrap_or(0).saturating_add_signed(step).min(threads.len());
        self.thread = row.checked_sub(1).map(|index| threads[index].name.clone());
    }

    fn draw(&self, frame: &mut Frame) {
        let [title, overview, _, body, keys] = Layout::vertical([
            Constraint::Length(1),
            Constraint::Length(1),
            Constraint::Length(1),
            Constraint::Fill(1),
            Constraint::Length(1),
        ])
        .areas(frame.area());
        frame.render_widget(self.title_line(), title);
        frame.render_widget(self.profile.as_ref().map(figures::overview).unwrap_or_default(), overview);
        let hints = KEYS.iter().flat_map(|(key, action)| [key.bold(), format!(" {action}   ").dim()]);
        frame.render_widget(Line::from_iter(hints), keys);

        let Some((profile, series)) = self.shown() else {
            let reason = if self.profile.is_some() { "No samples in this window." } else { "Waiting for samples…" };
            return frame.render_widget(reason.dim(), body);
        };
        let threads = figures::threads(profile, series);
        let height = (threads.len() + 3).min(usize::from(body.height) * 2 / 5) as u16;
        let [upper, lower] = Layout::vertical([Constraint::Fill(1), Constraint::Length(height)]).spacing(1).areas(body);
        self.draw_methods(frame, upper, profile, series);
        self.draw_threads(frame, lower, &threads, profile, series);
    }

    fn title_line(&self) -> Line<'_> {
        let mut line = Line::from(self.title.as_str().bold());
        let shown = self.shown().map(|(_, series)| series.measure);
        for series in self.profile.iter().flat_map(|profile| &profile.series) {
            let tab = Span::from(format!(" {} ", series.measure.key()));
            line.extend(["  ".into(), if Some(series.measure) == shown { tab.reversed() } else { tab.dim() }]);
        }
        if self.is_paused {
            line.push_span(Span::styled("   paused", tint(Color::Yellow).bold()));
        }
        line
    }

    fn draw_methods(&self, frame: &mut Frame, area: Rect, profile: &Profile, series: &Series) {
        let part = self.thread.as_ref().map(|name| figures::of_thread(profile, series, name));
        let lines = figures::methods(profile, part.as_ref().unwrap_or(series), self.by_total);
        let rows = lines.into_iter().take(area.height.into()).map(|line| {
            let share = if self.by_total { line.total } else { line.own };
            row([percent(line.own), percent(line.total)], bar(share, Color::Red), line.name)
        });
        let titles = if self.by_total { ["SELF", "▾TOTAL"] } else { ["▾SELF", "TOTAL"] };
        let name = self.thread.as_ref().map_or("METHOD".to_owned(), |thread| format!("METHOD, in thread {thread}"));
        frame.render_widget(table(titles, name, rows), area);
    }

    fn draw_threads(&self, frame: &mut Frame, area: Rect, lines: &[ThreadLine], profile: &Profile, series: &Series) {
        let rate = figures::rate(profile, series.measure, series.total.weight);
        let all = row([rate, String::new()], Span::default(), "all threads".into());
        let rows = lines
            .iter()
            .map(|line| row([line.rate.clone(), percent(line.share)], bar(line.share, Color::Cyan), line.name.clone()));
        let table = table([figures::rate_title(series.measure), "SHARE"], "THREAD".into(), iter::once(all).chain(rows));
        let mut state = TableState::new().with_selected(self.selected_row(lines));
        frame.render_stateful_widget(table.row_highlight_style(Style::new().reversed()), area, &mut state);
    }
}

fn table<'a>(titles: [&str; 2], name: String, rows: impl Iterator<Item = Row<'a>>) -> Table<'a> {
    let widths =
        [Constraint::Length(10), Constraint::Length(7), Constraint::Length(BAR_WIDTH as u16), Constraint::Fill(1)];
    Table::new(rows, widths).header(row(titles.map(str::to_owned), Span::default(), name).bold())
}

fn row(numbers: [String; 2], bar: Span<'_>, name: String) -> Row<'_> {
    let [first, second] = numbers.map(|number| Line::from(number).right_aligned());
    Row::new([first, second, bar.into(), name.into()])
}

fn bar(share: f64, color: Color) -> Span<'static> {
    Span::styled(blocks(share), tint(color))
}

fn tint(color: Color) -> Style {
    if console::colors_enabled() { Style::new().fg(color) } else { Style::new() }
}
