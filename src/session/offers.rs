//! What external harnesses add to the menu: themselves, their own models and their commands.

use super::commands::BuiltIn;
use super::{Session, SessionError, agents};
use crate::event::text::{did_you_mean, one_line};
use crate::event::{CommandInfo, Pick};
use crate::harness::external::Offer;
use crate::spec::Spec;
use crate::spec::agents::{Agent, Catalog};

/// What the model picker shows until a harness has said which of its models it is on.
const ITS_OWN: &str = "default";

/// Of the harness that the next prompt runs.
#[derive(Default)]
pub(super) struct Offers {
    harness: String,
    /// It does not run on the session's model.
    has_own_models: bool,
    current: Option<String>,
    chosen: Option<String>,
    /// Unknown until it has started.
    picks: Vec<Pick>,
    pub commands: Vec<CommandInfo>,
}

impl Offers {
    /// The current model and the others, unless the picker is for ours.
    pub fn models(&self) -> Option<(String, Vec<Pick>)> {
        let current = self.current.clone().unwrap_or_else(|| ITS_OWN.into());
        self.has_own_models.then(|| (current, self.picks.clone()))
    }

    pub fn apply_choice(&self, spec: &mut Spec) {
        if let Some(chosen) = self.chosen.as_ref().filter(|_| self.harness == spec.name) {
            spec.runtime.config.model.clone_from(chosen);
        }
    }

    /// Only the harness can compact its context.
    pub fn replaces(&self, command: BuiltIn) -> bool {
        command == BuiltIn::Compact && self.commands.iter().any(|it| it.name == "compact")
    }
}

impl Session {
    pub(super) fn follow_harness(&self, spec: &Spec) {
        let has_own_models = !self.uses_our_model(spec);
        let offers = &mut self.state.lock().offers;
        if (&offers.harness, offers.has_own_models) != (&spec.name, has_own_models) {
            let current = Some(spec.runtime.config.model.clone()).filter(|it| !it.is_empty());
            let harness = spec.name.clone();
            *offers = Offers { harness, has_own_models, current, ..Offers::default() };
        }
    }

    pub(super) fn take_offer(&self, from: &Spec, offer: Offer) {
        {
            let offers = &mut self.state.lock().offers;
            match offer {
                // The person has chosen another meanwhile.
                _ if offers.harness != from.name => {}
                Offer::Models { current, picks } => {
                    (offers.current, offers.picks) = (Some(current), picks);
                }
                Offer::Commands(commands) => offers.commands = commands,
            }
        }
        self.show_menu();
    }

    /// False if the choice is among our own models. It applies from the next prompt.
    pub(super) fn choose_peers_model(&self, value: &str) -> Result<bool, SessionError> {
        let offers = &mut self.state.lock().offers;
        if !offers.has_own_models {
            return Ok(false);
        }
        let is_meant = |pick: &&Pick| {
            pick.value == value || pick.description.iter().any(|it| it.eq_ignore_ascii_case(value))
        };
        offers.chosen = match offers.picks.iter().find(is_meant) {
            Some(pick) => Some(pick.value.clone()),
            None if value == ITS_OWN => None,
            None if offers.picks.is_empty() => Some(value.to_owned()),
            None => {
                let hint = did_you_mean(value, offers.picks.iter().map(|it| it.value.as_str()));
                let (harness, value) = (&offers.harness, one_line(value, 100));
                let text = format!("the harness `{harness}` has no model `{value}`.{hint}");
                return Err(SessionError::BadValue(text));
            }
        };
        offers.current.clone_from(&offers.chosen);
        Ok(true)
    }

    /// On another thread, since a folder on `PATH` may be slow.
    pub(super) async fn find_installed_agents(&self) {
        let (env, project) = (self.setup.env.clone(), self.project.clone());
        let found = tokio::task::spawn_blocking(move || {
            let pick = |it: &Agent| Pick { value: it.harness(), description: Some(it.summary()) };
            let catalog = Catalog::load(env.home());
            let installed = catalog.iter().filter(|it| agents::is_installed(it, &env, &project));
            installed.map(pick).collect::<Vec<_>>()
        });
        let found = found.await.unwrap_or_default();
        let harnesses = &mut self.state.lock().harnesses;
        harnesses.retain(|known| found.iter().all(|pick| pick.value != known.value));
        harnesses.extend(found);
    }
}
