pub mod qubes;
