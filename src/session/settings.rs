//! What the person can choose in a session: model, mode, harness and reasoning effort.

use super::{Session, SessionError};
use crate::event::{Event, Message, Part, Setting};
use crate::spec::{self, Loaded, Profile, Reasoning, SpecError};

/// The reasoning effort that the spec or the provider sets.
pub(super) const DEFAULT_EFFORT: &str = "default";
const PLANNING: &str = "[Plan mode: read and propose a plan. Changes will be denied.]";
const PLANNED: &str = "[Plan mode has ended. You may make changes.]";

impl Session {
    /// Applies from the next step; a harness, from the next prompt.
    pub async fn set(&self, setting: Setting, value: &str) -> Result<(), SessionError> {
        let bad = |error: &dyn std::fmt::Display| SessionError::BadValue(error.to_string());
        // Harbor sets the model that is shown already, which must stay pinned as it is.
        let is_shown = self.pickers().iter().any(|it| it.setting == setting && it.current == value);
        if is_shown && matches!(setting, Setting::Model | Setting::Harness) {
            return Ok(());
        }
        if setting == Setting::Model && self.choose_peers_model(value)? {
            self.show_pickers();
            return Ok(());
        }
        let value = match setting {
            Setting::Model => {
                // A bare id must not follow a provider that is only shown, and not yet trusted.
                if !self.state.lock().review.is_trusted() {
                    self.resolve_model(&self.spec()).await;
                }
                self.switch_model(value)?
            }
            Setting::Mode => value.parse::<Profile>().map_err(|e| bad(&e))?.name().to_owned(),
            Setting::Harness => {
                let spec = self.load_harness(Some(value)).map_err(|error| bad(&error))?.spec;
                self.follow_harness(&spec);
                let has_none = matches!(self.state.lock().model, Ok(None));
                if has_none && self.uses_our_model(&spec) {
                    self.resolve_model(&spec).await;
                }
                let name = spec.name;
                if value.starts_with("template:") { value.to_owned() } else { name }
            }
            Setting::Reasoning if value == DEFAULT_EFFORT => value.to_owned(),
            Setting::Reasoning => {
                value.parse::<Reasoning>().map_err(|e| bad(&e))?.name().to_owned()
            }
        };
        self.record_setting(setting, value);
        match setting {
            Setting::Model | Setting::Reasoning => self.state.lock().client = None,
            Setting::Mode => self.apply_policy(),
            Setting::Harness => {}
        }
        self.show_pickers();
        Ok(())
    }

    pub(super) fn record_setting(&self, setting: Setting, value: String) {
        self.state.lock().settings.insert(setting, value.clone());
        self.state.lock().flagged.retain(|flagged| *flagged != setting);
        self.register();
        self.events.emit(Event::SettingChanged { setting, value });
    }

    pub(super) fn setting(&self, setting: Setting) -> Option<String> {
        let state = self.state.lock();
        state.settings.get(&setting).filter(|_| !state.flagged.contains(&setting)).cloned()
    }

    pub fn has_chosen(&self, setting: Setting) -> bool {
        self.setting(setting).is_some()
    }

    /// The harness that the next prompt reads, as its files are now. It may not be trusted.
    pub fn harness(&self) -> Result<Loaded, SessionError> {
        Ok(self.load_harness(self.setting(Setting::Harness).as_deref())?)
    }

    /// Without a name, the one that the workspace and the command line lead to.
    pub(super) fn load_harness(&self, name: Option<&str>) -> Result<Loaded, SpecError> {
        match name {
            Some(name) => spec::load_named(name, &self.setup.search, &self.project),
            None => spec::resolve(&self.setup.search, &self.project),
        }
    }

    pub(super) fn profile(&self) -> Profile {
        let of_spec = || self.state.lock().review.spec().execution_policy.approval_profile;
        self.chosen_profile().unwrap_or_else(of_spec)
    }

    pub(super) fn chosen_profile(&self) -> Option<Profile> {
        let chosen = self.setting(Setting::Mode).and_then(|mode| mode.parse().ok());
        chosen.or(self.setup.overrides.profile)
    }

    /// Tells the model when it can no longer change anything, and when it can again. What it knows
    /// is read from the history, which a load brings back and a summary replaces.
    pub(super) fn mode_reminder(&self) -> Option<String> {
        let messages = self.recorder.history.lock().messages();
        let notes = messages.iter().flat_map(|message| match message {
            Message::User { content } => content.as_slice(),
            _ => &[],
        });
        let mut notes = notes.filter_map(Part::as_text);
        let was_planning = notes.rfind(|note| [PLANNING, PLANNED].contains(note)) == Some(PLANNING);
        let is_planning = self.profile() == Profile::Plan;
        (was_planning != is_planning).then(|| if is_planning { PLANNING } else { PLANNED }.into())
    }
}
