//! Identifiers.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

macro_rules! id {
    ($(#[$doc:meta])* $name:ident, $fresh:expr) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(String);

        impl $name {
            pub fn fresh() -> Self {
                Self($fresh)
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.to_owned())
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(&self.0)
            }
        }
    };
}

id!(
    /// Random from its first character, so that a short prefix names a session.
    SessionId,
    Uuid::new_v4().to_string()
);
id!(
    /// One prompt and all the work that it causes. Ids sort by time.
    RunId,
    format!("run_{}", Uuid::now_v7().simple())
);
id!(
    /// Our own name for a tool call: unique, and valid on every model wire.
    CallId,
    format!("call_{}", Uuid::new_v4().simple())
);

impl SessionId {
    /// Enough to name it in `--resume`.
    pub fn short(&self) -> &str {
        super::text::head(&self.0, 8)
    }
}
