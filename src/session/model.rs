//! Which model a session is on, and the client for it.

use std::sync::Arc;

use super::{Session, SessionError};
use crate::event::{Pick, Setting};
use crate::harness::RunError;
use crate::model::provider::SetupError;
use crate::model::{Choice, Client, NO_MODEL_HELP};
use crate::spec::Spec;

impl Session {
    /// The model of our own loop.
    pub fn model(&self) -> Option<Choice> {
        self.state.lock().model.clone().ok().flatten()
    }

    /// False for an external harness that has models of its own.
    pub(super) fn uses_our_model(&self, spec: &Spec) -> bool {
        self.peer(spec).is_none_or(|peer| peer.uses_model)
    }

    /// Also for the model that is shown already, whose key or address may just have changed.
    pub fn use_model(&self, reference: &str) -> Result<(), SessionError> {
        self.record_setting(Setting::Model, self.switch_model(reference)?);
        self.state.lock().client = None;
        self.show_pickers();
        Ok(())
    }

    pub(super) fn switch_model(&self, reference: &str) -> Result<String, SessionError> {
        let current = self.model();
        let choice = self.setup.models.choose(reference, current.as_ref());
        let choice = choice.map_err(|error| SessionError::BadValue(error.to_string()))?;
        if let Err(error) = self.setup.models.remember(&choice) {
            tracing::warn!("cannot remember the model for later sessions: {error}");
        }
        let reference = choice.reference();
        let mut state = self.state.lock();
        // The model that was left stays in the picker, as the way back.
        let left = current.map(|left| Pick { value: left.value(), description: None });
        let left = left.filter(|left| state.usable_models.iter().all(|it| it.value != left.value));
        state.usable_models.extend(left);
        state.model = Ok(Some(choice));
        Ok(reference)
    }

    /// The person's choice in this session comes before flags, variables and the spec.
    pub(super) async fn resolve_model(&self, spec: &Spec) {
        let (models, chosen) = (&self.setup.models, self.setting(Setting::Model));
        let model = match &chosen {
            Some(reference) => models.choose(reference, None).map(Some),
            None => models.resolve(&self.setup.pins, spec).await,
        };
        if self.setting(Setting::Model) == chosen {
            self.state.lock().model = model.map_err(|error| error.to_string());
        }
    }

    /// The provider and the model as they were asked for. Another catalog may know what ours does not.
    pub(super) fn named_model(&self, spec: &Spec) -> (Option<String>, Option<String>) {
        match &self.state.lock().model {
            Ok(Some(choice)) => {
                let has_provider = choice.reference() != choice.model();
                (has_provider.then(|| choice.provider().into()), Some(choice.model().into()))
            }
            _ => self.setup.pins.as_typed(spec),
        }
    }

    pub(super) async fn client(&self, spec: &Spec) -> Result<Arc<Client>, RunError> {
        loop {
            let (client, model) = {
                let state = self.state.lock();
                (state.client.clone(), state.model.clone())
            };
            if let Some(client) = client {
                return Ok(client);
            }
            let choice = model.map_err(RunError::Failed)?;
            let choice = choice.ok_or_else(|| RunError::NeedsSetup(NO_MODEL_HELP.into()))?;
            let settings = self.state.lock().settings.clone();
            let client = self.open(&choice, spec).await;
            let client = Arc::new(client.map_err(|error| match error {
                SetupError::NotReady(help) => RunError::NeedsSetup(help),
                SetupError::Invalid(cause) => RunError::Failed(cause),
            })?);
            let mut state = self.state.lock();
            // The person may have chosen again while the server was being asked about its model.
            if state.settings == settings {
                state.client = Some(client);
            }
        }
    }

    /// The client for an agent that names its own model. A bare id is on the session's provider.
    pub(super) async fn other_client(
        &self,
        model: &str,
        spec: &Spec,
    ) -> Result<Arc<Client>, RunError> {
        let (models, current) = (&self.setup.models, self.model());
        let choice = models.choose(model, current.as_ref()).map_err(RunError::of)?;
        Ok(Arc::new(self.open(&choice, spec).await.map_err(RunError::of)?))
    }

    async fn open(&self, choice: &Choice, spec: &Spec) -> Result<Client, SetupError> {
        let effort = self.setting(Setting::Reasoning).and_then(|effort| effort.parse().ok());
        let client = self.setup.models.open(choice, spec, effort, &self.events).await;
        self.learn_keys();
        client
    }
}
