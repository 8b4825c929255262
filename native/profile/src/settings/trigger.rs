//! The conditions of the `trigger` setting.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use super::units::{format_duration, format_share, parse_duration, parse_share};

/// How long `cpu>80%` must hold if it does not say.
const USUAL_DURING: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trigger {
    /// The process uses more than `share` (0 to 1) of the CPU that it may use, for this long.
    Cpu { share: f64, during: Duration },
    /// The JVM pauses for longer than this.
    Pause(Duration),
}

impl FromStr for Trigger {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (subject, limit) = text.split_once('>').ok_or("the > is missing (in a shell, put the item in quotes)")?;
        let limit = limit.strip_prefix('=').unwrap_or(limit);
        match subject.trim().to_ascii_lowercase().as_str() {
            "cpu" => {
                let (share, during) = match limit.split_once(':') {
                    Some((share, during)) => (share, parse_duration(during)?),
                    None => (limit, USUAL_DURING),
                };
                Ok(Self::Cpu { share: parse_share(share)?, during })
            }
            "safepoint" | "pause" => Ok(Self::Pause(parse_duration(limit)?)),
            _ => Err("unknown condition".into()),
        }
    }
}

impl fmt::Display for Trigger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Cpu { share, during } => write!(f, "cpu>{}:{}", format_share(share), format_duration(during)),
            Self::Pause(limit) => write!(f, "safepoint>{}", format_duration(limit)),
        }
    }
}
