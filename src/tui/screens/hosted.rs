//! Hosted providers: their keys and their models. Also `:model`.

use super::commands::first_word;
use super::desk::{Action, Cx, Done, Fault};
use super::form::{Field, Form};
use super::picker::{Picker, Row, TYPED, Tone};
use super::{Effect, local, switch};
use crate::config::KeyStore;
use crate::event::text::did_you_mean;
use crate::event::{Pick, Setting};
use crate::model::Models;
use crate::model::catalog::{Catalog, ModelInfo};
use crate::model::provider::{Kind, Provider, Providers};
use crate::tui::text::amount;

const KEY: &str = "key";

pub async fn open(cx: Cx, words: String) -> Done {
    if !words.is_empty() {
        return provider(cx, words).await;
    }
    let providers = Providers::load(cx.env())?;
    let known = cx.via.map(|route| &route.providers).filter(|known| !known.is_empty());
    let listed = providers.iter().filter(|it| it.kind == Kind::Hosted && it.card.is_none());
    let listed = listed.filter(|it| known.is_none_or(|known| known.contains(&it.id)));
    let mut rows: Vec<_> = listed.map(|provider| provider_row(&cx, provider)).collect();
    rows.sort_by_cached_key(|row| (row.group, row.name.to_lowercase()));
    let help = "A hosted provider, billed by the token.";
    cx.show(Picker::new("API key (BYOK)", help).rows(rows).searching());
    Ok(())
}

fn provider_row(cx: &Cx, provider: &Provider) -> Row {
    let line = format!("connect byok {}", provider.id);
    let row =
        |about: &str| Row::new(&provider.name, about, Action::command(&line)).id(&provider.id);
    let row = match provider.check(cx.env()) {
        Ok(source) => row(&cx.short(&source.unwrap_or_default()))
            .group("Key found")
            .state(Tone::Good, "ready"),
        Err(why) => row(provider.key_env.first().map_or("", String::as_str))
            .group("Needs a key")
            .detail(if lacks_key(cx, provider) {
                "Enter asks for its key.".into()
            } else {
                why.to_string()
            }),
    };
    row.detail(format!(":{line}"))
}

fn lacks_key(cx: &Cx, provider: &Provider) -> bool {
    let is_missing = provider.credential(&provider.surface(None), cx.env()).is_err();
    is_missing && provider.takes_key() && provider.key_variable(cx.env()).is_none()
}

/// `words` is a provider, and perhaps a model of it.
pub async fn provider(cx: Cx, words: String) -> Done {
    let ((id, model), providers) = (first_word(&words), Providers::load(cx.env())?);
    let (provider, again) = (providers.get(id)?, Action::with(words.clone(), self::provider));
    if provider.kind == Kind::Local {
        return local::server(cx, words.clone()).await;
    }
    if let Some(card) = &provider.card {
        return Err(Fault(card.clone()));
    }
    match provider.check(cx.env()) {
        Err(_) if lacks_key(&cx, provider) => cx.show(key_form(provider, again)),
        Err(why) => {
            let text = format!("{why}\n{}", provider.docs_url.as_deref().unwrap_or_default());
            let rows = [Row::new("Check again", "", again.instead()), Row::back()];
            cx.show(Picker::new(format!("{} needs setup", provider.name), text).rows(rows));
        }
        Ok(_) if model.is_empty() => return models(&cx, provider).await,
        Ok(_) => return named_model(cx, provider, model).await,
    }
    Ok(())
}

/// Providers have models that the catalog lacks, so an unknown one is taken, with a warning.
async fn named_model(cx: Cx, provider: &Provider, model: &str) -> Done {
    let known = Catalog::load(cx.env()).models(provider);
    let own = model.strip_prefix(&format!("{}/", provider.id));
    let is_known = |id: &str| known.iter().any(|info| info.id == id);
    let model = own.filter(|_| !is_known(model)).unwrap_or(model);
    switch::use_model(cx.clone(), format!("{}/{model}", provider.id)).await?;
    if !known.is_empty() && !is_known(model) {
        let slip = did_you_mean(model, known.iter().map(|info| info.id.as_str()));
        cx.effect(Effect::Print(format!("The catalog does not list `{model}`.{slip}")));
    }
    Ok(())
}

fn key_form(provider: &Provider, then: Action) -> Form {
    let store =
        Action::with((provider.clone(), then.instead()), |cx, (provider, then)| async move {
            provider.store_key(cx.value(KEY), &KeyStore::load(cx.env())?)?;
            then.run(&cx).await
        });
    let source = provider.docs_url.as_ref().map(|url| format!("Get one at {url}\n"));
    let variable = provider.key_env.first().map(|name| format!(" Or set {name} in your shell."));
    let (source, variable) = (source.unwrap_or_default(), variable.unwrap_or_default());
    let text = format!("{source}It is kept in ~/.superqode/auth.json, for you alone.{variable}");
    Form::new(format!("A key for {}", provider.name), text, [Field::secret(KEY, "API key")])
        .button("Save", store)
        .button("Back", Action::back())
}

/// Stores the key of whichever provider reads this variable, if one does.
pub fn key_row(cx: &Cx, variable: &str, then: &Action) -> Option<Row> {
    let providers = Providers::load(cx.env()).ok()?;
    let provider = providers.iter().find(|it| it.key_env.iter().any(|name| name == variable))?;
    Some(Row::new("Enter a key", "", ask_for_key(provider, then.clone())))
}

fn ask_for_key(provider: &Provider, then: Action) -> Action {
    Action::with((provider.clone(), then), |cx, (provider, then)| async move {
        cx.show(key_form(&provider, then));
        Ok(())
    })
}

/// The suggested one first. Names count up, so the rest go backwards.
pub fn for_coding(provider: &Provider, mut models: Vec<ModelInfo>) -> Vec<ModelInfo> {
    models.retain(|info| info.tools != Some(false) && !info.deprecated);
    models.reverse();
    models.sort_by_key(|info| Some(&info.id) != provider.suggested.as_ref());
    models
}

/// Price, context and abilities, as far as they are known.
pub fn facts(provider: &Provider, info: &ModelInfo) -> String {
    let price = match info.price(provider.kind) {
        price if price.contains('/') => Some(format!("${price}")),
        price => (price != "unknown").then_some(price),
    };
    let window = info.window.map(|tokens| amount(tokens).replace(".0", ""));
    let marks = Some(info.marks()).filter(|marks| !marks.is_empty());
    [price, window, marks].into_iter().flatten().collect::<Vec<_>>().join(" · ")
}

pub fn model_row(provider: &Provider, info: &ModelInfo) -> Row {
    let action = Action::with(format!("{}/{}", provider.id, info.id), switch::use_model);
    Row::new(&info.id, facts(provider, info), action)
}

/// For an id that is not listed.
pub fn as_typed(provider: &Provider) -> Option<Row> {
    let action = Action::with(provider.id.clone(), |cx, id| async move {
        cx.refuse_key(cx.value(TYPED))?;
        let words = format!("{id} {}", cx.value(TYPED));
        self::provider(cx, words).await
    });
    Some(Row::new("Use the id as typed", "", action))
}

async fn models(cx: &Cx, provider: &Provider) -> Done {
    let help = match provider.kind.is_metered() {
        true => "Metered. Prices are US dollars for a million tokens in / out; then the context.",
        false => "A flat rate. The figure is the context, in tokens.",
    };
    let again = Action::with(provider.id.clone(), self::provider);
    let is_stored = provider.takes_key() && provider.key_variable(cx.env()).is_none();
    let show = |models: Vec<ModelInfo>| {
        let rows = for_coding(provider, models).into_iter().map(|info| model_row(provider, &info));
        let other_key =
            Row::new("Enter another key", "", ask_for_key(provider, again.clone()).instead());
        let picker = Picker::new(format!("Models of {}", provider.name), help).searching();
        let picker = picker.rows(rows).rows(is_stored.then_some(other_key));
        cx.show(Picker { as_typed: as_typed(provider), ..picker });
    };
    let known = Catalog::load(cx.env()).models(provider);
    let asks = known.is_empty() && provider.lists_models();
    let listed = match asks {
        true => Models::new(cx.env().clone()).listed(provider).await,
        false => Ok(known),
    };
    // Without a listing, an id can still be typed, and a wrong key replaced.
    show(listed.clone().unwrap_or_default());
    Ok(listed.map(drop)?)
}

/// `:model`: among those that the session can use now, which may be an agent's own.
pub async fn model(cx: Cx, reference: String) -> Done {
    let session = cx.session().await;
    if !reference.is_empty() {
        session.set(Setting::Model, &reference).await?;
        return cx.finish(format!("The model is {}.", session.current(Setting::Model)));
    }
    let show = || {
        let current = session.current(Setting::Model);
        let row = |Pick { value, description }: Pick| {
            let row = Row::new(
                &value,
                description.unwrap_or_default(),
                Action::with(value.clone(), model),
            );
            if value == current { row.state(Tone::Good, "in use") } else { row }
        };
        let picker = session.pickers().into_iter().filter(|it| it.setting == Setting::Model);
        let picks = picker.flat_map(|it| it.picks).filter(|pick| pick.value != "none");
        let other =
            Row::new("Another provider or server", "", Action::command("connect model-source"));
        let picker = Picker::new("Model", "Those of running servers, and of providers with a key.");
        let picker = picker.rows(picks.map(row)).rows([other]).searching().starting_at(&current);
        let typed =
            Action::new(|cx| async move { model(cx.clone(), cx.value(TYPED).into()).await });
        cx.show(Picker { as_typed: Some(Row::new("Use the name as typed", "", typed)), ..picker });
    };
    show();
    session.find_usable_models().await;
    show();
    Ok(())
}
