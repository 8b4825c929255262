//! What stands out in a profile, in plain words.

use serde::Serialize;

use super::Profile;

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    /// Stable, for scripts.
    pub id: &'static str,
    /// A sentence or two. It may hold names from the application.
    pub text: String,
}

pub fn findings(profile: &Profile) -> Vec<Finding> {
    let notes = profile.notes.iter().map(|note| Finding { id: "note", text: note.clone() });
    let damage = profile.damage.iter().map(|damage| Finding { id: "damage", text: damage.clone() });
    damage.chain(notes).collect()
}
