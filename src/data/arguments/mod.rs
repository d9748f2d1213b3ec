//! The arguments of states and functions, each declared once.
//!
//! [`arguments!`](crate::arguments) makes a struct and its declaration. The parser, the reference
//! pages and `check` all come from that, and a field that nothing reads is a compiler warning.

mod loose;
mod params;
mod types;

use anyhow::Result;

pub use loose::{CommaList, Truthy};
pub use params::{BindError, Params};
pub use types::{DeclaredLater, FromValue, Given, Ignored, Keywords, KeywordsOnly, Rest};

/// One argument, or a group that several states or functions share.
#[derive(Clone, Copy, Debug)]
pub struct Declared {
    pub name: &'static str,
    pub shape: Shape,
}

#[derive(Clone, Copy, Debug)]
pub enum Shape {
    Required {
        type_name: &'static str,
    },
    Optional {
        type_name: &'static str,
        default: Option<&'static str>,
    },
    /// Python's `*args`.
    Rest,
    /// Python's `**kwargs`.
    Keywords,
    /// Python's bare `*`: what follows cannot be given by position.
    KeywordsOnly,
    /// The position of an argument that a later group declares.
    DeclaredLater,
    /// Accepted, and of no effect for this reason.
    Ignored(&'static str),
    /// Salt honours it. We fail and name it, for this reason.
    Unsupported(&'static str),
    Group(&'static [Declared]),
}

impl Shape {
    #[must_use]
    pub const fn with_default(self, default: &'static str) -> Self {
        match self {
            Self::Required { type_name } => Self::Optional {
                type_name,
                default: Some(default),
            },
            _ => panic!("only a plain value can have a default"),
        }
    }
}

impl Declared {
    /// Whether a caller can give it by its name.
    pub fn is_named(&self) -> bool {
        !matches!(
            self.shape,
            Shape::Rest | Shape::Keywords | Shape::KeywordsOnly | Shape::Group(_)
        )
    }

    /// As a Python signature has it, without the default's value.
    pub fn as_parameter(&self) -> String {
        match self.shape {
            Shape::Required { .. } => self.name.to_owned(),
            Shape::Rest => format!("*{}", self.name),
            Shape::Keywords => format!("**{}", self.name),
            _ => format!("{}=", self.name),
        }
    }
}

/// The arguments in order, with each group's in its place. Of two with one name the first counts.
pub fn flatten(declared: &[Declared]) -> Vec<Declared> {
    fn add(flat: &mut Vec<Declared>, declared: &[Declared]) {
        for argument in declared {
            let earlier = flat
                .iter_mut()
                .find(|earlier| earlier.name == argument.name);
            match (argument.shape, earlier) {
                (Shape::Group(members), _) => add(flat, members),
                (_, Some(place)) if matches!(place.shape, Shape::DeclaredLater) => {
                    *place = *argument
                }
                (_, Some(_)) => {}
                (_, None) => flat.push(*argument),
            }
        }
    }
    let mut flat = Vec::new();
    add(&mut flat, declared);
    flat
}

/// The name that users write: a field may be `r#type`, or `_unused`. `__names__` are the engine's.
pub const fn name_of_field(field: &'static str) -> &'static str {
    match field.as_bytes() {
        [b'r', b'#', ..] => field.split_at(2).1,
        [b'_', second, ..] if *second != b'_' => field.split_at(1).1,
        _ => field,
    }
}

/// A function, or each of the many declarations would have its own copy.
#[inline(never)]
pub fn required(name: &str) -> anyhow::Error {
    anyhow::anyhow!("'{name}' is required")
}

/// What a field of an [`Arguments`] struct can be. The usual ones are not inlined, as they are
/// read in a thousand places.
pub trait Field: Sized {
    const SHAPE: Shape;

    /// `None` when it is not given and has no value of its own for that. `all` are the arguments
    /// of the state or function.
    fn read(params: &Params, name: &str, all: &[Declared]) -> Result<Option<Self>>;
}

pub trait Arguments: Sized {
    const DECLARED: &'static [Declared];

    fn parse_among(params: &Params, all: &[Declared]) -> Result<Self>;

    fn parse(params: &Params) -> Result<Self> {
        Self::parse_among(params, Self::DECLARED)
    }
}

/// No argument at all.
impl Arguments for () {
    const DECLARED: &'static [Declared] = &[];

    fn parse_among(_: &Params, _: &[Declared]) -> Result<Self> {
        Ok(())
    }
}

/// Declares arguments, in the order in which a function takes them by position.
///
/// ```text
/// arguments! {
///     struct Running {
///         unit: String,                    // required
///         enable: Option<bool>,            // a null counts as not given
///         no_block: bool = false,
///         is_quiet as "quiet-mode": bool = false,
///         masks: Masks,                    // another such struct: its arguments are ours too
///     }
///     ignored ["sig"] "systemd knows the processes of its units";
///     unsupported ["root"] "only the running system is managed";
/// }
/// ```
#[macro_export]
macro_rules! arguments {
    (
        $(#[$meta:meta])*
        $visibility:vis struct $name:ident {
            $($(#[$field_meta:meta])* $field:ident $(as $spelling:literal)? : $type:ty $(= $default:expr)?),* $(,)?
        }
        $($fate:ident [$($other:literal),+ $(,)?] $reason:expr;)*
    ) => {
        $(#[$meta])*
        $visibility struct $name {
            $($(#[$field_meta])* pub(crate) $field: $type,)*
        }

        impl $crate::data::arguments::Arguments for $name {
            const DECLARED: &'static [$crate::data::arguments::Declared] = &[
                $($crate::data::arguments::Declared {
                    name: $crate::arguments!(@name $field $($spelling)?),
                    shape: <$type as $crate::data::arguments::Field>::SHAPE
                        $(.with_default(stringify!($default)))?,
                },)*
                $($($crate::data::arguments::Declared {
                    name: $other,
                    shape: $crate::arguments!(@$fate $reason),
                },)+)*
            ];

            fn parse_among(
                _params: &$crate::data::arguments::Params,
                _all: &[$crate::data::arguments::Declared],
            ) -> anyhow::Result<Self> {
                Ok(Self {
                    $($field: {
                        let name = const { $crate::arguments!(@name $field $($spelling)?) };
                        match <$type as $crate::data::arguments::Field>::read(_params, name, _all)? {
                            Some(given) => given,
                            None => $crate::arguments!(@absent name $($default)?),
                        }
                    },)*
                })
            }
        }

        impl $crate::data::arguments::Field for $name {
            const SHAPE: $crate::data::arguments::Shape = $crate::data::arguments::Shape::Group(
                <Self as $crate::data::arguments::Arguments>::DECLARED,
            );

            fn read(
                params: &$crate::data::arguments::Params,
                _: &str,
                all: &[$crate::data::arguments::Declared],
            ) -> anyhow::Result<Option<Self>> {
                <Self as $crate::data::arguments::Arguments>::parse_among(params, all).map(Some)
            }
        }
    };
    (@name $field:ident) => { $crate::data::arguments::name_of_field(stringify!($field)) };
    (@name $field:ident $spelling:literal) => { $spelling };
    (@absent $name:ident) => { return Err($crate::data::arguments::required($name)) };
    (@absent $name:ident $default:expr) => { ($default).into() };
    (@ignored $reason:expr) => { $crate::data::arguments::Shape::Ignored($reason) };
    (@unsupported $reason:expr) => { $crate::data::arguments::Shape::Unsupported($reason) };
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::{Args, Value};
    use crate::map;

    arguments! {
        struct Owner {
            user: Option<String>,
        }
    }

    arguments! {
        struct Example {
            path: String,
            r#type: String = "file",
            owner: Owner,
            tries as "max-tries": u32 = 3u32,
            replace: bool = true,
            names: Vec<String> = [],
            others: Keywords,
        }
        ignored ["log"] "nothing is logged";
        unsupported ["win_owner"] "it is for Windows";
    }

    fn parse(args: Args) -> Result<Example> {
        Example::parse(&Params::bind("f", &flatten(Example::DECLARED), args)?)
    }

    #[test]
    fn positions_follow_the_declaration_through_a_group() {
        let parsed = parse(Args::new().with("/a").with("link").with(0).with("7")).unwrap();
        assert_eq!(
            (
                &*parsed.path,
                &*parsed.r#type,
                parsed.owner.user,
                parsed.tries
            ),
            ("/a", "link", Some("0".to_owned()), 7)
        );
    }

    #[test]
    fn a_null_is_the_default_but_for_a_flag() {
        let args = Args {
            positional: vec!["/a".into()],
            keyword: map! { "type" => Value::Null, "replace" => Value::Null, "names" => "x", "log" => 1, "z" => 2 },
        };
        let parsed = parse(args).unwrap();
        assert_eq!(
            (
                &*parsed.r#type,
                parsed.replace,
                parsed.names,
                parsed.others.0
            ),
            ("file", false, vec!["x".to_owned()], map! { "z" => 2 })
        );
    }

    #[test]
    fn errors_name_the_argument() {
        let error = |name, value: Value| {
            let args = Args::new().with("/a").with_keyword(name, value);
            parse(args).err().unwrap().to_string()
        };
        assert_eq!(
            error("max-tries", "many".into()),
            "'max-tries' must be a whole number, not 'many'"
        );
        assert_eq!(
            error("win_owner", "me".into()),
            "f() does not support the argument 'win_owner': it is for Windows"
        );
    }
}
