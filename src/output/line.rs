//! One line of output and its style.

/// The number is what a frame carries.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(u8)]
pub enum Style {
    Plain,
    Green,
    Cyan,
    Red,
    Yellow,
}

impl Style {
    pub const ALL: [Self; 5] = [
        Self::Plain,
        Self::Green,
        Self::Cyan,
        Self::Red,
        Self::Yellow,
    ];

    pub fn escape_code(self) -> Option<&'static str> {
        match self {
            Self::Plain => None,
            Self::Green => Some("\x1b[0;32m"),
            Self::Cyan => Some("\x1b[0;36m"),
            Self::Red => Some("\x1b[0;31m"),
            Self::Yellow => Some("\x1b[0;1;33m"),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Line {
    pub style: Style,
    /// Without a newline.
    pub text: String,
}

impl Line {
    pub fn new(style: Style, text: impl Into<String>) -> Self {
        let text = text.into();
        Self { style, text }
    }
}
