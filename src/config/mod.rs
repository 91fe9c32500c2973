//! The environment, the user's folders, keys, trust and catalogs.

mod connections;
mod env;
mod json;
mod keys;
pub mod prime;
pub mod private;
mod progress;
mod providers;
mod secrets;
mod trust;
mod user;

pub use connections::{OAuthTokens, SavedA2a, SavedOAuth, SavedUhp, is_credential_header};
pub use env::Env;
pub use json::FileError;
pub use keys::{KeyStore, secrets};
pub use progress::Progress;
pub use providers::{built_in_providers, one_or_more};
pub use secrets::{MASK, Secrets, StreamMask};
pub use trust::{TrustError, TrustStore, WorkspaceTrust};
pub use user::UserConfig;
