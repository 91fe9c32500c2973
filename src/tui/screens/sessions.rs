//! `:sessions`: those of this workspace, whichever frontend began them.

use chrono::{DateTime, Utc};

use super::Effect;
use super::commands::first_word;
use super::desk::{Action, Cx, Done};
use super::picker::{Picker, Row, Tone};
use crate::event::SessionId;
use crate::event::text::{counted, one_line};
use crate::store::{self, RunSummary, Stored};

/// How many logs are read for their harness and model.
const PREVIEWS: usize = 30;

pub async fn open(cx: Cx, words: String) -> Done {
    let id = match first_word(&words) {
        ("switch" | "resume" | "list", id) => id,
        _ => &words,
    };
    if !id.is_empty() {
        let stored = cx.desk.setup.store.find_by_prefix(id, &cx.desk.cwd)?;
        return resume(cx, stored.id).await;
    }
    let picker = |help| Picker::new("Sessions", help).searching();
    let help = "Of this folder, newest first. Those begun in an editor are here too.";
    cx.show(picker(help));
    let all = cx.desk.setup.list(Some(cx.desk.cwd.clone())).await?;
    if all.is_empty() {
        cx.show(Picker::new("Sessions", "This folder has none yet. The first prompt starts one."));
        return Ok(());
    }
    let current = cx.session().await.id().clone();
    let last =
        all.iter().find(|it| it.id != current).map(|it| it.id.to_string()).unwrap_or_default();
    let mut rows: Vec<_> = all.iter().map(|stored| row(stored, &current)).collect();
    cx.show(picker(help).rows(rows.clone()).starting_at(&last));
    let runs = cx.off_thread(move |_, _| {
        all.chunks(1).take(PREVIEWS).map(store::runs).map(|runs| preview(&runs)).collect::<Vec<_>>()
    });
    for (row, details) in rows.iter_mut().zip(runs.await?) {
        row.details = details;
    }
    cx.show(picker(help).rows(rows).starting_at(&last));
    Ok(())
}

fn row(stored: &Stored, current: &SessionId) -> Row {
    let (id, title) = (&stored.id, one_line(&stored.title, 44));
    let row = Row::new(title, id.short(), Action::with(id.clone(), resume)).id(id.as_str());
    match stored.id == *current {
        true => row.state(Tone::Good, "this one"),
        false => row.state(Tone::Dim, age(stored.updated_at)),
    }
}

/// `runs` has the newest first.
fn preview(runs: &[RunSummary]) -> Vec<String> {
    let Some(last) = runs.first() else { return Vec::new() };
    let model = last.provider.as_ref().zip(last.model.as_ref());
    let model =
        model.map(|(provider, model)| format!(" on {provider}/{model}")).unwrap_or_default();
    let facts = format!("{}{model} · {}", last.harness, counted(runs.len(), "turn"));
    let prompt = one_line(&last.prompt_preview, 140);
    [facts].into_iter().chain((!prompt.is_empty()).then(|| format!("Last: {prompt}"))).collect()
}

fn age(then: DateTime<Utc>) -> String {
    match (Utc::now() - then).num_minutes() {
        ..1 => "just now".into(),
        minutes @ 1..60 => format!("{minutes} min ago"),
        minutes @ 60..2880 => format!("{} h ago", minutes / 60),
        minutes => format!("{} days ago", minutes / 1440),
    }
}

async fn resume(cx: Cx, id: SessionId) -> Done {
    cx.close();
    cx.effect(Effect::Resume(id));
    Ok(())
}
