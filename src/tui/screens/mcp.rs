//! `:mcp`: the servers of the session's harness.

use super::commands::{first_word, misuse};
use super::desk::{Action, Cx, Done, Fault};
use super::picker::{Picker, Row, Tone};
use crate::event::text::did_you_mean;
use crate::session::mcp_health::{self, NO_SERVERS, State};
use crate::session::trust::review;

/// The servers, and what is wrong with their files.
pub async fn declared(cx: &Cx) -> Result<(Vec<mcp_health::Row>, Vec<String>), Fault> {
    let review = review(&cx.session().await.harness()?, &cx.project(), cx.env());
    Ok((mcp_health::declared(&review, cx.env()), review.warnings))
}

pub async fn open(cx: Cx, words: String) -> Done {
    let (mut servers, warnings) = declared(&cx).await?;
    let (verb, id) = first_word(&words);
    if !id.is_empty() && servers.iter().all(|server| server.id != id) {
        let slip = did_you_mean(id, servers.iter().map(|server| server.id.as_str()));
        return Err(Fault(format!("There is no MCP server `{id}`.{slip}")));
    }
    servers.retain(|server| id.is_empty() || server.id == id);
    match verb {
        "" if !servers.is_empty() => {
            cx.show(picker(&cx, &servers, &warnings));
            return Ok(());
        }
        "" | "list" => {}
        "doctor" => {
            cx.show(picker(&cx, &servers, &warnings));
            cx.busy("Starting each server…");
            mcp_health::examine(&mut servers, cx.env().clone()).await;
        }
        _ => return Err(misuse("mcp", verb)),
    }
    let none = servers.is_empty().then(|| NO_SERVERS.to_owned());
    let lines = servers.iter().map(report).chain(none).chain(warnings);
    cx.finish(lines.collect::<Vec<_>>().join("\n"))
}

fn picker(cx: &Cx, servers: &[mcp_health::Row], warnings: &[String]) -> Picker {
    let row = |server: &mcp_health::Row| {
        let tone = match server.state {
            State::Enabled | State::Ready => Tone::Good,
            State::Disabled | State::Unused => Tone::Dim,
            State::Untrusted | State::Failed => Tone::Warn,
        };
        Row::new(
            &server.id,
            &server.target,
            Action::command(format!("mcp doctor {}", server.id)).instead(),
        )
        .state(tone, server.state_in_words())
        .detail(format!("{}, from {}", server.transport, cx.short(&server.source)))
    };
    let help = ["Enter starts one, and says what it offers or why it fails.".to_owned()];
    Picker::new("MCP servers", [&help, warnings].concat().join("\n"))
        .rows(servers.iter().map(row))
        .key('d', "check all", Action::command("mcp doctor").instead())
}

fn report(server: &mcp_health::Row) -> String {
    let tools = server.offers.as_ref().filter(|offers| !offers.tools.is_empty());
    let lines = [
        Some(format!("{}: {}", server.id, server.state_in_words())),
        Some(format!("{}: {}", server.transport, server.target)),
        tools.map(|offers| offers.tools.join(", ")),
        server.error.clone(),
    ];
    lines.into_iter().flatten().collect::<Vec<_>>().join("\n  ")
}
