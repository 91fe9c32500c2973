//! Local servers: which run, their models, and getting one.

use futures::StreamExt;
use url::Url;

use super::commands::first_word;
use super::desk::{Action, Cx, Done, Fault, answers};
use super::form::{Field, Form};
use super::picker::{Picker, Row, Tone};
use super::{hosted, switch};
use crate::config::{KeyStore, UserConfig};
use crate::event::text::{counted, did_you_mean};
use crate::model::Models;
use crate::model::discover::{self, Endpoint, Progress, Running, Served, State};
use crate::model::machine::{GB, Machine};
use crate::model::provider::{Engine, Kind, Provider, Providers};

const ADDRESS: &str = "address";
const KEY: &str = "key";

pub async fn open(cx: Cx, words: String) -> Done {
    if !words.is_empty() {
        return server(cx, words).await;
    }
    let (providers, models) = (Providers::load(cx.env())?, Models::new(cx.env().clone()));
    let local: Vec<_> = providers.iter().filter(|it| it.kind == Kind::Local).collect();
    let row = |provider: &Provider, about: String| {
        let action = Action::command(format!("connect local {}", provider.id));
        Row::new(&provider.name, about, action).id(&provider.id)
    };
    let looking = |it: &&Provider| row(it, String::new()).state(Tone::Dim, "looking…");
    let mut rows: Vec<_> = local.iter().map(looking).collect();
    let (http, env) = (models.http(), cx.env());
    let mut answers =
        answers(local.iter().map(|it| discover::find(it, None, http, env)).enumerate());
    loop {
        cx.show(
            Picker::new("Local", "A server on this machine, or on your network.")
                .rows(rows.clone()),
        );
        let Some((at, found)) = answers.next().await else { return Ok(()) };
        let (provider, address) = (local[at], local[at].address(env));
        rows[at] = match (found, address) {
            (Ok(Running { endpoint, survey, .. }), _) => {
                row(provider, endpoint.address.to_string())
                    .state(Tone::Good, counted(survey.models.len(), "model"))
            }
            (_, Ok(address)) => row(provider, address.to_string())
                .state(Tone::Dim, "no answer")
                .detail(provider.connect_help().unwrap_or_default()),
            _ => row(provider, "Enter asks for its address".into()),
        }
        .detail(format!(":connect local {}", provider.id));
    }
}

/// `words` is a local provider, and perhaps a model of it.
pub async fn server(cx: Cx, words: String) -> Done {
    let ((id, model), providers) = (first_word(&words), Providers::load(cx.env())?);
    let (provider, again) = (providers.get(id)?, Action::with(words.clone(), server));
    if provider.kind != Kind::Local {
        return Err(Fault(format!(
            "{id} is not a local server. `:connect byok {id}` connects it."
        )));
    }
    if provider.address(cx.env()).is_err() && provider.address_variable(cx.env()).is_none() {
        return address_form(cx, (provider.clone(), again)).await;
    }
    let models = Models::new(cx.env().clone());
    match discover::find(provider, None, models.http(), cx.env()).await {
        Err(error) => cx.show(card(&cx, provider, provider.explain(error).to_string(), again)),
        Ok(running) if model.is_empty() => list(&cx, &running).await,
        Ok(running) => return named(cx, &running, model).await,
    }
    Ok(())
}

fn card(cx: &Cx, provider: &Provider, why: String, again: Action) -> Picker {
    let home = provider.docs_url.as_ref().map(|url| format!("\nIf it is not installed: {url}"));
    let copy = provider.start.as_deref().map(|it| Row::new(switch::COPY, it, Action::copy(it)));
    let elsewhere = Action::with((provider.clone(), again.clone()), address_form).instead();
    // A variable comes before what the form would store.
    let elsewhere = provider
        .address_variable(cx.env())
        .is_none()
        .then(|| Row::new("Enter its address", "If it runs elsewhere, or needs a key", elsewhere));
    Picker::new(format!("{} does not answer", provider.name), why + &home.unwrap_or_default())
        .rows([Row::new("Check again", "", again.instead())])
        .rows(copy.into_iter().chain(elsewhere).chain([Row::back()]))
}

async fn address_form(cx: Cx, (provider, then): (Provider, Action)) -> Done {
    let now = provider.address(cx.env()).map(|it| it.to_string()).unwrap_or_default();
    let fields = [
        Field::text(ADDRESS, "Address", &now).hint("Such as http://localhost:8000/v1"),
        Field::secret(KEY, "API key").hint("Only if the server asks for one"),
    ];
    let form =
        Form::new(&provider.name, "The address is kept in ~/.superqode/config.json.", fields);
    let save = Action::with((provider, then.instead()), |cx, (provider, then)| async move {
        let typed = cx.value(ADDRESS);
        let address =
            if typed.contains("://") { typed.to_owned() } else { format!("http://{typed}") };
        if !Url::parse(&address).is_ok_and(|url| ["http", "https"].contains(&url.scheme())) {
            return Err(Fault("That is not an http:// or https:// address.".into()));
        }
        if !cx.value(KEY).is_empty() {
            provider.store_key(cx.value(KEY), &KeyStore::load(cx.env())?)?;
        }
        UserConfig::load(cx.env())?.set_base_url(&provider.id, &address)?;
        then.run(&cx).await
    });
    cx.show(form.button("Connect", save).button("Back", Action::back()));
    Ok(())
}

async fn list(cx: &Cx, Running { provider, endpoint, survey }: &Running<'_>) {
    let mut served: Vec<_> = survey.models.iter().collect();
    served.sort_by_key(|served| served.rank());
    let row = |served: &Served| {
        let row = hosted::model_row(provider, &served.info);
        match served.state {
            State::Remote => row.state(Tone::Warn, "hosted"),
            _ if served.info.tools == Some(false) => row.state(Tone::Warn, "no tools"),
            State::Loaded => row.state(Tone::Good, "loaded"),
            _ => row,
        }
    };
    let mut rows: Vec<_> = served.into_iter().map(row).collect();
    let help = format!("{} at {}.", counted(rows.len(), "model"), endpoint.address);
    let show = |rows: &[Row]| {
        let picker = Picker::new(format!("Models of {}", provider.name), &help).searching();
        cx.show(Picker { as_typed: hosted::as_typed(provider), ..picker.rows(rows.to_vec()) });
    };
    show(&rows);
    if survey.engine == Some(Engine::Ollama) && endpoint.address.is_this_machine() {
        let offer = suggestion(cx, &provider.id).await;
        rows.extend(offer.filter(|offer| survey.find(&offer.id).is_none()));
        show(&rows);
    }
}

/// Downloads the ablest model that fits this machine. Its id is the model's.
pub async fn suggestion(cx: &Cx, provider: &str) -> Option<Row> {
    let suggestion = Machine::detect(cx.env()).await.suggestion()?;
    let about = format!("{} GB, and it fits this machine", suggestion.download_gb);
    Some(download_row(provider, suggestion.model, about))
}

fn download_row(provider: &str, model: &str, about: String) -> Row {
    let action = Action::with((provider.to_owned(), model.to_owned()), download);
    Row::new(format!("Download {model}"), about, action).id(model)
}

async fn named(cx: Cx, Running { provider, survey, .. }: &Running<'_>, model: &str) -> Done {
    let listed = survey.find(model).map(|served| served.info.id.as_str());
    let slip = did_you_mean(model, survey.ids());
    let lacks = format!("{} does not have `{model}`.{slip}", provider.name);
    match listed {
        None if survey.engine == Some(Engine::Ollama) => {
            let rows = [download_row(&provider.id, model, String::new()), Row::back()];
            cx.show(Picker::new(&provider.name, lacks).rows(rows));
            Ok(())
        }
        // Only Ollama is known to list all that it serves.
        _ => switch::use_model(cx, format!("{}/{}", provider.id, listed.unwrap_or(model))).await,
    }
}

async fn download(cx: Cx, (id, model): (String, String)) -> Done {
    let (providers, models) = (Providers::load(cx.env())?, Models::new(cx.env().clone()));
    let endpoint = Endpoint::new(providers.get(&id)?, models.http(), cx.env()).await?;
    let show = |Progress { status, bytes }: Progress| {
        let gb = |bytes: u64| bytes as f64 / GB;
        let done = bytes.map(|(done, all)| format!("{:.1} of {:.1} GB", gb(done), gb(all)));
        cx.busy(format!("{model}: {}. Esc stops.", done.as_deref().unwrap_or(status)));
    };
    let pulled = endpoint.pull(&model, show).await;
    pulled.map_err(|error| Fault(format!("Ollama could not download {model}: {error}")))?;
    switch::use_model(cx, format!("{id}/{model}")).await
}
