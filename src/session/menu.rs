//! What a frontend offers in a session: its pickers and its commands.

use std::sync::Arc;
use std::time::Duration;

use super::settings::DEFAULT_EFFORT;
use super::{Session, commands};
use crate::event::{Event, MenuChange, Pick, Picker, Setting};
use crate::model::Offer;
use crate::spec::{self, Profile, Reasoning};

/// What the model picker shows while there is no model.
const NO_MODEL: &str = "none";
/// Some clients read the model picker once, so it is worth a wait. A slower listing follows later.
const LISTING_PATIENCE: Duration = Duration::from_millis(100);

impl Session {
    /// Works out what the pickers of a session that is being opened show.
    pub(super) async fn settle(&self) {
        // Showing the project's model sends nothing to it, so that need not wait for trust.
        let spec = self.state.lock().review.loaded().spec.clone();
        if self.uses_our_model(&spec) {
            self.resolve_model(&spec).await;
        }
        let chosen = self.setting(Setting::Harness);
        let chosen = chosen.and_then(|name| self.load_harness(Some(&name)).ok());
        self.follow_harness(&chosen.map_or_else(|| self.spec(), |loaded| loaded.spec));
        let choices = spec::choices(&self.setup.search, &self.project).into_iter();
        let pick = |it: spec::Choice| Pick { value: it.name, description: Some(it.description) };
        self.state.lock().harnesses = choices.map(pick).collect();
    }

    /// Gives `open` the pickers, so that the frontend learns of the session, then shows the rest.
    pub async fn introduce(self: &Arc<Self>, open: impl FnOnce(&[Picker])) {
        let session = self.clone();
        let mut listing = Box::pin(async move {
            tokio::join!(session.find_installed_agents(), session.find_usable_models());
            session
        });
        let is_late = tokio::time::timeout(LISTING_PATIENCE, &mut listing).await.is_err();
        let pickers = self.pickers();
        open(&pickers);
        self.warm_up_servers();
        self.state.lock().told.pickers = pickers;
        self.state.lock().told.commands = None;
        self.show_menu();
        // Zed may not be listening yet, so the first run says it again.
        self.state.lock().told.commands = None;
        let title = self.state.lock().title.clone();
        title.into_iter().for_each(|title| self.show(MenuChange::Title(title)));
        if is_late {
            tokio::spawn(async { listing.await.show_pickers() });
        }
    }

    pub async fn find_usable_models(&self) {
        // The first prompt reports a broken config file.
        let usable = self.setup.models.usable().await.unwrap_or_default();
        let pick = |it: Offer| Pick { value: it.choice.value(), description: Some(it.description) };
        self.state.lock().usable_models = usable.into_iter().map(pick).collect();
    }

    pub fn pickers(&self) -> Vec<Picker> {
        let (profile, effort) = (self.profile(), self.setting(Setting::Reasoning));
        let harness = self.setting(Setting::Harness);
        let state = self.state.lock();
        let plain = |value: &str| Pick { value: value.into(), description: None };
        let mode = |mode: &Profile| Pick {
            value: mode.name().into(),
            description: Some(mode.description().into()),
        };
        let efforts = Reasoning::ALL.iter().map(|effort| effort.name());
        let model = state.model.as_ref().ok().and_then(Option::as_ref);
        let (model, models) = state.offers.models().unwrap_or_else(|| {
            (model.map_or(NO_MODEL.into(), |it| it.value()), state.usable_models.clone())
        });
        let all = [
            (Setting::Mode, profile.name().into(), Profile::ALL.iter().map(mode).collect()),
            (Setting::Model, model, models),
            (
                Setting::Harness,
                harness.unwrap_or_else(|| state.review.spec().name.clone()),
                state.harnesses.clone(),
            ),
            (
                Setting::Reasoning,
                effort.unwrap_or_else(|| DEFAULT_EFFORT.into()),
                [DEFAULT_EFFORT].into_iter().chain(efforts).map(plain).collect(),
            ),
        ];
        let picker = |(setting, current, mut picks): (Setting, String, Vec<Pick>)| {
            if picks.iter().all(|pick| pick.value != current) {
                picks.insert(0, plain(&current));
            }
            Picker { setting, current, picks }
        };
        all.into_iter().map(picker).collect()
    }

    /// What the picker shows.
    pub fn current(&self, setting: Setting) -> String {
        let picker = self.pickers().into_iter().find(|picker| picker.setting == setting);
        picker.map(|picker| picker.current).unwrap_or_default()
    }

    /// Shows whatever has changed since the frontend was last told.
    pub(super) fn show_menu(&self) {
        self.show_pickers();
        let mut state = self.state.lock();
        let commands = commands::all(&state.library, &state.offers.commands);
        let changed = state.told.commands.replace(commands.clone()).as_ref() != Some(&commands);
        drop(state);
        if changed {
            self.show(MenuChange::Commands(commands));
        }
    }

    pub(super) fn show_pickers(&self) {
        let now = self.pickers();
        let before = std::mem::replace(&mut self.state.lock().told.pickers, now.clone());
        let mode = |pickers: &[Picker]| {
            pickers.iter().find(|it| it.setting == Setting::Mode).map(|it| it.current.clone())
        };
        if let Some(changed) = mode(&now).filter(|now| Some(now) != mode(&before).as_ref()) {
            self.show(MenuChange::Mode(changed));
        }
        if now != before {
            self.show(MenuChange::Pickers(now));
        }
    }

    fn show(&self, change: MenuChange) {
        self.events.emit(Event::MenuChanged(change));
    }
}
