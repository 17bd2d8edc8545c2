//! Who may call, and how often.

use std::sync::Mutex;
use std::time::Instant;

use crate::support::digest::Digest;
use crate::support::error::{Result, error};
use crate::support::workers::lock;

/// Compared by digest, so that the time a comparison takes says nothing of the secret.
pub struct Secret(Digest);

impl Secret {
    pub fn new(text: &str) -> Self {
        Self(Digest::of(text))
    }

    pub fn is(&self, offered: Option<&str>) -> bool {
        offered.is_some_and(|offered| Digest::of(offered) == self.0)
    }
}

/// A token bucket that holds one second's worth.
pub struct RateLimit {
    per_second: f64,
    tokens: Mutex<(f64, Instant)>,
}

impl RateLimit {
    pub fn new(per_second: u32) -> Self {
        let per_second = per_second.into();
        Self { per_second, tokens: Mutex::new((per_second, Instant::now())) }
    }

    pub fn admit(&self) -> Result<()> {
        let (tokens, counted) = &mut *lock(&self.tokens);
        let now = Instant::now();
        *tokens = self.per_second.min(*tokens + (now - *counted).as_secs_f64() * self.per_second);
        *counted = now;

        if *tokens < 1.0 {
            return Err(error!(Limit, "more than {} requests a second", self.per_second)
                .help("slow down, or start the server with a higher --rate"));
        }
        *tokens -= 1.0;
        Ok(())
    }
}
