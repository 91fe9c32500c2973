//! Which model set-up takes, and getting it onto its server.

use super::{InitArgs, pull};
use crate::cli::{Failure, ask, tell, warn};
use crate::model::discover::{Running, Served, State};
use crate::model::machine::{GB, Machine};
use crate::model::provider::{Engine, Kind, Provider, Providers};
use crate::model::{Choice, Models};

const OLLAMA: &str = "ollama";

pub struct Picker<'a> {
    pub args: &'a InitArgs,
    pub machine: &'a Machine,
    pub providers: &'a Providers,
    /// The server that `--engine` names.
    pub engine: Option<&'a Provider>,
    pub servers: &'a [Running<'a>],
}

pub struct Picked {
    pub choice: Choice,
    /// What the person has to do before the model can answer.
    pub missing: Option<String>,
}

impl Picker<'_> {
    pub async fn pick(&self, models: &Models) -> Result<Picked, Failure> {
        if let Some(reference) = &self.args.model {
            return self.fetch(self.named(reference.trim(), models)?, None, false).await;
        }
        let suggestion = self.machine.suggestion();
        let suggestion = suggestion.filter(|_| self.engine.is_none_or(is_ollama));
        let Some(suggestion) = suggestion else {
            let none = match self.engine.filter(|engine| !is_ollama(engine)) {
                Some(engine) => format!("{} has no model that can call tools", engine.name),
                None => "No model that we would suggest fits in this machine's memory".to_owned(),
            };
            return self.at_hand().map(ready).ok_or_else(|| {
                Failure::new(format!("{none}. Name one with --model, or use a hosted provider."))
            });
        };
        let (model, size) = (suggestion.model, suggestion.download_gb);
        tell(format_args!("Suggested: {model} ({size} GB)"));
        let suggested = Choice::new(self.engine.map_or(OLLAMA, |engine| &engine.id), model);
        let server = self.server(&suggested);
        let lacks_it = server.is_none_or(|server| server.survey.find(model).is_none());
        let Some(at_hand) = self.at_hand().filter(|_| lacks_it) else {
            return self.fetch(suggested, Some(size), false).await;
        };
        // `--yes` starts no large download while a model is at hand.
        let question = format!("You have {}. Download {model} instead?", at_hand.reference());
        match server.is_some() && !self.args.yes && ask::confirm(&question, false)? == Some(true) {
            true => self.fetch(suggested, Some(size), true).await,
            false => {
                let own = at_hand.reference();
                tell(format_args!(
                    "Using {own}, which you have. `--model {model}` gets the other."
                ));
                Ok(ready(at_hand))
            }
        }
    }

    /// An id such as `openai/gpt-oss-20b` is whole on a server that lists it.
    fn named(&self, reference: &str, models: &Models) -> Result<Choice, Failure> {
        let listing = |model: &str| {
            let server = self.servers.iter().find(|server| server.survey.find(model).is_some());
            server.map(|server| Choice::new(&server.provider.id, model))
        };
        if let Some(choice) = listing(reference) {
            return Ok(choice);
        }
        let parsed = models.choose(reference, None)?;
        match (self.providers.find(parsed.provider()), self.engine) {
            (Some(own), Some(engine)) if own.id != engine.id => {
                Ok(Choice::new(&engine.id, reference))
            }
            (Some(own), _) => local(own).map(|_| parsed),
            (None, engine) => Ok(listing(parsed.model()).unwrap_or_else(|| {
                let running = self.servers.iter().map(|server| server.provider);
                let host = engine.or(running.min_by_key(|provider| !is_ollama(provider)));
                Choice::new(host.map_or(OLLAMA, |host| &host.id), parsed.model())
            })),
        }
    }

    /// The best model that a server has already, and that fits if it is on this machine.
    fn at_hand(&self) -> Option<Choice> {
        let all = self.servers.iter().flat_map(|it| it.candidates().map(move |model| (it, model)));
        let fitting = all.filter(|(server, served)| self.fits(server, served));
        let (server, served) = fitting.min_by_key(|(_, served)| served.rank())?;
        Some(Choice::new(&server.provider.id, &served.info.id))
    }

    fn fits(&self, server: &Running, served: &Served) -> bool {
        served.state == State::Loaded
            || !server.endpoint.address.is_this_machine()
            || served.size_bytes.is_none_or(|bytes| self.machine.fits(bytes))
    }

    fn server(&self, choice: &Choice) -> Option<&Running<'_>> {
        self.servers.iter().find(|server| server.provider.id == choice.provider())
    }

    async fn fetch(
        &self,
        choice: Choice,
        gb: Option<f64>,
        agreed: bool,
    ) -> Result<Picked, Failure> {
        let model = choice.model();
        let download = format!("Run `ollama pull {model}`.");
        let Some(server) = self.server(&choice) else {
            let provider = self.providers.get(choice.provider())?;
            let install = provider.docs_url.as_ref().map(|url| format!("Install it from {url}."));
            let steps = [install, provider.connect_help(), is_ollama(provider).then_some(download)];
            let steps: Vec<_> = steps.into_iter().flatten().collect();
            let missing = format!("{} is not running. {}", provider.name, steps.join(" "));
            return Ok(Picked { missing: Some(missing), choice });
        };
        if let Some(served) = server.survey.find(model) {
            if let Some(bytes) = served.size_bytes.filter(|_| !self.fits(server, served)) {
                let size = bytes as f64 / GB;
                warn(format_args!("{model} ({size:.0} GB) may not fit in memory."));
            }
        } else if server.survey.engine == Some(Engine::Ollama) {
            let size = gb.map(|gb| format!(" ({gb} GB)")).unwrap_or_default();
            let question = format!("Download {model}{size} with Ollama?");
            if !(agreed || self.args.yes || ask::confirm(&question, true)? == Some(true)) {
                let missing = format!("Ollama does not have {model}. {download}");
                return Ok(Picked { missing: Some(missing), choice });
            }
            pull::pull(&server.endpoint, model).await?;
        }
        Ok(ready(choice))
    }
}

fn ready(choice: Choice) -> Picked {
    Picked { choice, missing: None }
}

fn is_ollama(provider: &Provider) -> bool {
    provider.engine == Some(Engine::Ollama)
}

pub fn local(provider: &Provider) -> Result<&Provider, Failure> {
    let id = &provider.id;
    Some(provider).filter(|provider| provider.kind == Kind::Local).ok_or_else(|| {
        Failure::new(format!("{id} is not a local server. See `superqode providers guide {id}`."))
    })
}
