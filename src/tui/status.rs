//! The rows under the composer: where we are, what answers, and what it may do.

use ratatui::text::Span;

use super::text::{Row, amount, cells, clip, span};
use super::theme::Theme;
use crate::event::text::dollars;
use crate::event::{Picker, Setting};
use crate::session::Confined;
use crate::spec::Profile;

#[derive(Default)]
pub struct Status {
    pub folder: String,
    pub branch: Option<String>,
    pub pickers: Vec<Picker>,
    pub mode: Option<Profile>,
    /// `None` until the sandbox has been tried.
    pub confined: Option<Confined>,
    /// The tokens in use, and the window.
    pub fill: Option<(u64, u64)>,
    pub cost_usd: Option<f64>,
}

impl Status {
    pub fn picker(&self, setting: Setting) -> Option<&Picker> {
        self.pickers.iter().find(|picker| picker.setting == setting)
    }

    fn value(&self, setting: Setting) -> Option<&str> {
        self.picker(setting).map(|picker| picker.current.as_str())
    }

    pub fn rule(&self, width: usize, theme: &Theme) -> Row {
        let branch = self.branch.as_ref().map_or(String::new(), |name| format!(" ({name})"));
        let name = self.folder.rsplit(['/', '\\']).next().unwrap_or_default();
        let places = [&self.folder, name].map(|it| span(format!(" {it}{branch} ──"), theme.dim));
        let place = places.into_iter().find(|it| it.width() <= width * 3 / 4).unwrap_or_default();
        vec![span("─".repeat(width - place.width()), theme.dim), place].into()
    }

    /// A narrow window gets more rows, never fewer facts.
    pub fn rows(&self, width: usize, theme: &Theme) -> Vec<Row> {
        let (gap, mut rows) = (span(" · ", theme.dim), Vec::<Vec<Span<'static>>>::new());
        for fact in self.facts(theme) {
            match rows.last_mut().filter(|row| cells(row) + gap.width() + fact.width() <= width) {
                Some(row) => row.extend([gap.clone(), fact]),
                None => rows.push(vec![Span::raw("  "), fact]),
            }
        }
        rows.resize(rows.len().max(1), Vec::new());
        rows.into_iter().map(|row| clip(row, width)).collect()
    }

    fn facts(&self, theme: &Theme) -> Vec<Span<'static>> {
        let alert = |is_due: bool| if is_due { theme.warn } else { theme.dim };
        let model = self.value(Setting::Model).map(|model| match model {
            "default" => span("its own model", theme.dim),
            "none" => span("no model (:connect)", theme.warn),
            model => span(model, theme.dim),
        });
        let effort = self.value(Setting::Reasoning).filter(|effort| *effort != "default");
        let mode = self.mode.map(|mode| match mode {
            Profile::Balanced => span(mode.name(), theme.dim),
            Profile::Yolo => span(mode.name(), theme.warn),
            _ => span(mode.name(), theme.accent),
        });
        let fill =
            self.fill.map(|(used, window)| match used.saturating_mul(100).checked_div(window) {
                Some(share) => span(format!("{share}% context"), alert(share >= 80)),
                None => span(format!("{} tokens", amount(used)), theme.dim),
            });
        let sandbox = self.confined.map(|confined| match confined {
            Confined::Yes => span("sandbox on", theme.dim),
            Confined::No => span("no sandbox", theme.warn),
            Confined::UpToPeer => span("outside our sandbox", theme.warn),
            Confined::Remote => span("remote", theme.dim),
        });
        let facts = [
            self.value(Setting::Harness).map(|harness| span(harness, theme.dim)),
            model,
            effort.map(|effort| span(format!("{effort} effort"), theme.dim)),
            mode,
            sandbox,
            fill,
            self.cost_usd.map(|usd| span(dollars(usd), theme.dim)),
        ];
        facts.into_iter().flatten().collect()
    }
}
