//! `:memory`: the notes that every session in this project reads.

use super::commands::{first_word, misuse};
use super::desk::{Action, Cx, Done, Fault};
use super::form::{Field, Form};
use super::tour::{self, Milestone};
use crate::session::memory::Memory;

const NOTE: &str = "note";

pub async fn of_session(cx: &Cx) -> Result<Memory, Fault> {
    Ok(Memory::of(&cx.session().await.harness()?.spec, &cx.project(), cx.env().home())?)
}

pub async fn open(cx: Cx, words: String) -> Done {
    let memory = of_session(&cx).await?;
    match first_word(&words) {
        ("" | "remember", "") => {
            let help = format!("Every session here reads {}. Edit it freely.", memory.name);
            let field = Field::text(NOTE, "New note", "").hint("One lasting fact, and no secret");
            let add = Action::new(|cx| async move { add(cx.clone(), cx.value(NOTE)).await });
            let mut form = Form::new("Memory", help, [field]).button("Remember", add);
            form.set_pane(memory.text()?);
            cx.show(form.button("Back", Action::back()));
            Ok(())
        }
        ("remember", note) => add(cx, note).await,
        (other, _) => Err(misuse("memory", other)),
    }
}

async fn add(cx: Cx, note: &str) -> Done {
    cx.refuse_key(note)?;
    let memory = of_session(&cx).await?;
    memory.add(note)?;
    tour::reach(cx.env(), Milestone::UsedMemory);
    cx.finish(format!("Saved in {}.", memory.name))
}
