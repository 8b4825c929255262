//! Names as a Java programmer writes them.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex_lite::Regex;

use crate::text::prefix;

/// A longer name is cut, which bounds what a few bytes of a file can stand for.
const MAX_LEN: usize = 1024;

pub fn bounded(name: &str) -> &str {
    prefix(name, MAX_LEN)
}

/// `java/lang/String` as `java.lang.String`, and `[[I` as `int[][]`. A hidden class loses the address or number that
/// the JVM gave it, which no two runs share.
pub fn class_name(internal: &str) -> String {
    let internal = bounded(internal);
    let element = internal.trim_start_matches('[');
    let dimensions = internal.len() - element.len();
    let name = match element {
        _ if dimensions == 0 => element,
        "B" => "byte",
        "C" => "char",
        "D" => "double",
        "F" => "float",
        "I" => "int",
        "J" => "long",
        "S" => "short",
        "Z" => "boolean",
        _ => element.strip_prefix('L').unwrap_or(element).trim_end_matches(';'),
    };
    without_hidden_suffix(name).replace('/', ".") + &"[]".repeat(dimensions)
}

/// The suffixes are `$52/1771243284`, `$88+0x00007f191c007a08/1790421142`, `/0x0000000072040210` and the like.
fn without_hidden_suffix(name: &str) -> &str {
    let is_start = |pair: &[u8]| matches!(pair, [b'/' | b'.' | b'+', b'0'..=b'9']);
    let Some(start) = name.as_bytes().windows(2).position(is_start) else { return name };
    let (name, _) = name.split_at(start);
    let unnumbered = name.trim_end_matches(|digit: char| digit.is_ascii_digit());
    unnumbered.strip_suffix('$').filter(|lambda| lambda.ends_with("$$Lambda")).unwrap_or(name)
}

/// A method's name without the numbers that a compiler or a code generator hands out anew in each build or run.
pub fn stable_name(name: &str) -> Cow<'_, str> {
    static NUMBERED: LazyLock<Regex> = LazyLock::new(|| {
        let counted = r"lambda\$[^$.]+\$|\$Proxy|jdk\.proxy|Generated\w*?Accessor|\$\$Lambda\$|\$anonfun\$[^$.]+\$";
        let hashed = r"CGLIB\$\$|\$(?:ByteBuddy|MockitoMock|HibernateProxy)\$|\$\$(?:Enhancer|FastClass)ByGuice\$\$";
        Regex::new(&format!(r"({counted})\d+|({hashed})\w+")).expect("a valid pattern")
    });
    // Most names have neither, and the pattern is slow.
    if name.contains('$') || name.contains("Accessor") { NUMBERED.replace_all(name, "$1$2*") } else { name.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn classes_read_as_in_source_code() {
        assert_eq!(class_name("[[I"), "int[][]");
        assert_eq!(class_name("[Ljava/util/Map$Entry;"), "java.util.Map$Entry[]");
        assert_eq!(class_name("I"), "I");
        assert_eq!(class_name("v2/App$1"), "v2.App$1");
    }

    #[test]
    fn a_lambda_has_one_name_on_every_jdk() {
        for suffix in ["$52/1771243284", "$88+0x00007f191c007a08/1790421142", "/0x000000001d045210", ".0x0072040210"] {
            assert_eq!(class_name(&format!("a/App$$Lambda{suffix}")), "a.App$$Lambda");
        }
    }

    #[test]
    fn generated_numbers_do_not_tell_methods_apart() {
        assert_eq!(stable_name("a.App.lambda$main$12"), "a.App.lambda$main$*");
        assert_eq!(stable_name("jdk.proxy2.$Proxy41.get"), "jdk.proxy*.$Proxy*.get");
        assert_eq!(stable_name("r.GeneratedMethodAccessor7.invoke"), "r.GeneratedMethodAccessor*.invoke");
        assert_eq!(stable_name("a.Cart$$EnhancerBySpringCGLIB$$9f1c.add"), "a.Cart$$EnhancerBySpringCGLIB$$*.add");
        assert_eq!(stable_name("a.Sha256$1.round2"), "a.Sha256$1.round2");
    }
}
