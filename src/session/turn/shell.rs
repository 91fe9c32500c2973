//! A command that the person typed. It passes the gate as the model's would, and the model is told.

use std::sync::Arc;

use serde_json::{Map, json};

use super::Run;
use crate::harness::native;
use crate::tools;

impl Run {
    pub async fn shell(self: &Arc<Self>, command: &str) {
        self.begin_undo();
        let (lead, arguments) = (self.lead(), Map::from_iter([("command".into(), json!(command))]));
        let ran =
            native::call_for_user(&lead.main_turn(), &tools::built_in(), "bash", arguments).await;
        self.tell([format!("[The user ran a command.]\n$ {command}\n{}", ran.output)]);
        self.home.host.undo.end().await;
    }
}
