//! The forms for an A2A agent and for a UHP server.

use super::desk::{Action, Cx, Done, Fault};
use super::form::{Field, Form, YES};
use super::picker::{Picker, Row};
use super::switch;
use crate::config::{SavedA2a, SavedUhp};
use crate::session::external::{a2a, uhp};

const ADDRESS: &str = "address";
const SECRET: &str = "secret";
const OAUTH: &str = "oauth";
const HEADERS: &str = "headers";
const CERT: &str = "cert";
const CERT_KEY: &str = "cert key";
const MESSAGE: &str = "message";
const MOST_TOKENS: &str = "most tokens";

/// An empty field leaves it to the variables, and to what is saved for that address.
fn given(cx: &Cx, field: &str) -> Option<String> {
    Some(cx.value(field).to_owned()).filter(|value| !value.is_empty())
}

fn kept(secret: &str) -> &'static str {
    if secret.is_empty() { "" } else { ". Empty keeps the saved one" }
}

pub async fn a2a(cx: Cx, address: String) -> Done {
    let saved = SavedA2a::load(cx.env())?;
    let start = [Some(&*address), cx.env().get("SUPERQODE_A2A_URL"), Some(&*saved.url)];
    let start = start.into_iter().flatten().find(|it| !it.is_empty()).unwrap_or_default();
    let kinds = format!("A Bearer token, an API key or user:password{}", kept(&saved.token));
    let fields = [
        Field::text(ADDRESS, "Address", start)
            .hint("The origin of its Agent Card")
            .presses("Connect"),
        Field::secret(SECRET, "Credential").hint(kinds).presses("Connect"),
        Field::switch(OAUTH, "OAuth", true).hint("Opens a browser if the card asks for a sign-in"),
        Field::secret(HEADERS, "Headers").hint("NAME:VALUE, with | between two"),
        Field::text(CERT, "mTLS cert", "").hint("A PEM file"),
        Field::text(CERT_KEY, "mTLS key", "").hint("A PEM file, unless the first has the key too"),
        Field::text(MESSAGE, "Message", "")
            .hint("Enter sends it, outside this session")
            .presses("Send"),
    ];
    let form = Form::new("A2A", "A remote agent. An open card needs only its address.", fields)
        .button("Connect", in_pane(|cx| async move { Ok(discover(&cx).await?.describe()) }))
        .button("Use", Action::new(use_agent))
        .button("Send", in_pane(send))
        .button("Check", in_pane(check))
        .button("Inspect", in_pane(|cx| async move { Ok(discover(&cx).await?.inspect()) }))
        .button("Copy", Action::new(copy_pane))
        .button("Clear", in_pane(|_| async { Ok(String::new()) }))
        .button(
            "Logout",
            in_pane(|cx| async move { Ok(a2a::logout(&connection(&cx)?).await?.describe()) }),
        );
    cx.show(form);
    if !address.is_empty() {
        cx.busy("Fetching the card…");
        let given = a2a::Given { url: Some(address), ..a2a::Given::default() };
        let card =
            a2a::Agent::discover(&a2a::Connection::typed(given, cx.env())?).await?.describe();
        cx.on_form(|form| form.set_pane(card));
    }
    Ok(())
}

/// A button whose answer goes to the pane.
fn in_pane<F: Future<Output = Result<String, Fault>> + 'static>(work: fn(Cx) -> F) -> Action {
    Action::new(move |cx| async move {
        let text = work(cx.clone()).await?;
        cx.on_form(|form| form.set_pane(text));
        Ok(())
    })
}

fn connection(cx: &Cx) -> Result<a2a::Connection, Fault> {
    let url = given(cx, ADDRESS).ok_or_else(|| Fault("Enter the agent's address.".into()))?;
    let headers = given(cx, HEADERS).map(|all| all.split('|').map(|it| it.trim().into()).collect());
    let (token, cert, key) = (given(cx, SECRET), given(cx, CERT), given(cx, CERT_KEY));
    let given = a2a::Given { url: Some(url), token, headers, cert, key, ..a2a::Given::default() };
    Ok(a2a::Connection::typed(given, cx.env())?)
}

async fn discover(cx: &Cx) -> Result<a2a::Agent, Fault> {
    Ok(a2a::Agent::discover(&connection(cx)?).await?)
}

/// A sign-in says where to go while it waits, and that goes to the pane.
async fn authorized(cx: &Cx) -> Result<a2a::Agent, Fault> {
    let mut agent = discover(cx).await?;
    let (sender, mut said) = tokio::sync::mpsc::unbounded_channel();
    let tell = move |line: String| drop(sender.send(line));
    let tell: Option<&(dyn Fn(String) + Sync)> =
        if cx.value(OAUTH) == YES { Some(&tell) } else { None };
    let show = async {
        let mut lines = Vec::new();
        while let Some(line) = said.recv().await {
            lines.push(line);
            cx.on_form(|form| form.set_pane(lines.join("\n")));
        }
    };
    tokio::select! {
        done = agent.authorize(tell) => done?,
        () = show => {}
    }
    Ok(agent)
}

async fn send(cx: Cx) -> Result<String, Fault> {
    let message = given(&cx, MESSAGE).ok_or_else(|| Fault("Type a message first.".into()))?;
    let answer = authorized(&cx).await?.send(&message).await?;
    let artifacts = answer.artifacts.iter().map(|artifact| artifact.describe());
    let lines = [format!("The task is {}.", answer.state), answer.text.clone()];
    Ok(lines.into_iter().chain(artifacts).collect::<Vec<_>>().join("\n"))
}

async fn check(cx: Cx) -> Result<String, Fault> {
    Ok(a2a::check(&connection(&cx)?, Some("ping")).await.describe())
}

async fn copy_pane(cx: Cx) -> Done {
    let mut text = String::new();
    cx.on_form(|form| text.clone_from(&form.pane));
    Action::copy(&text).run(&cx).await
}

async fn use_agent(cx: Cx) -> Done {
    let (agent, connection) = (authorized(&cx).await?, connection(&cx)?);
    connection.save(&agent.card.name)?;
    switch::connect_to(cx, format!("a2a:{}", connection.address())).await
}

pub async fn uhp(cx: Cx, address: String) -> Done {
    let saved = SavedUhp::load(cx.env())?;
    let start = [Some(&*address), cx.env().get("SUPERQODE_UHP_BASE_URL"), Some(&*saved.base_url)];
    let start = start.into_iter().flatten().find(|it| !it.is_empty()).unwrap_or_default();
    let most = saved.max_output_tokens.map(|tokens| tokens.to_string()).unwrap_or_default();
    let fields = [
        Field::text(ADDRESS, "Address", start).hint("The server's base URL").presses("Connect"),
        Field::secret(SECRET, "API key")
            .hint(format!("If it asks for one{}", kept(&saved.api_key)))
            .presses("Connect"),
        Field::text(MOST_TOKENS, "Most tokens", &most).hint("For one answer. Optional"),
    ];
    let form = Form::new(
        "UHP",
        "A harness on a server. It works in the server's files, not in yours.",
        fields,
    );
    cx.show(form.button("Connect", Action::new(harnesses)).button("Back", Action::back()));
    Ok(())
}

async fn harnesses(cx: Cx) -> Done {
    let base_url =
        given(&cx, ADDRESS).ok_or_else(|| Fault("Enter the server's address.".into()))?;
    let most = given(&cx, MOST_TOKENS).map(|typed| typed.parse::<u64>()).transpose();
    let max_output_tokens = most.map_err(|_| Fault("The most tokens is a whole number.".into()))?;
    let (base_url, api_key) = (Some(base_url), given(&cx, SECRET));
    let given = uhp::Given { base_url, api_key, max_output_tokens, ..uhp::Given::default() };
    let connection = uhp::Connection::typed(given, cx.env())?;
    let listing = uhp::list(&connection).await?;
    let row = |harness: &uhp::Harness| {
        let action = Action::with(
            (connection.clone(), harness.id.clone()),
            |cx, (connection, id)| async move {
                connection.save(&id)?;
                switch::connect_to(cx, format!("uhp:{}", connection.address())).await
            },
        );
        Row::new(&harness.name, &harness.default_model, action).id(&harness.id).detail(&harness.id)
    };
    let help =
        if listing.harnesses.is_empty() { "It offers none." } else { "Which should answer?" };
    let picker = Picker::new(format!("Harnesses at {}", connection.address()), help);
    cx.show(picker.rows(listing.harnesses.iter().map(row)));
    Ok(())
}
