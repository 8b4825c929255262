//! The `threads` setting: patterns for thread names.

use wildmatch::WildMatch;

/// No pattern means every thread.
#[derive(Clone, Debug, Default)]
pub struct Threads(Vec<WildMatch>);

impl Threads {
    /// Whether a pattern matches the whole name. `*` is any text and `?` any one character.
    pub fn matches(&self, name: &str) -> bool {
        self.0.is_empty() || self.0.iter().any(|pattern| pattern.matches(name))
    }

    pub(super) fn patterns(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(WildMatch::pattern).chain(self.0.is_empty().then(|| "*".to_owned()))
    }

    pub(super) fn add(&mut self, pattern: &str) {
        self.0.push(WildMatch::new(pattern));
    }
}

impl PartialEq for Threads {
    fn eq(&self, other: &Self) -> bool {
        self.patterns().eq(other.patterns())
    }
}
