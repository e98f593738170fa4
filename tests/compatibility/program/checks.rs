//! Macros that compile only while an item has the declared type. As in a pattern, `..` allows more members.
//!
//! A value goes into a tuple before its type is checked, so that no coercion can hide a change.

use std::panic::{RefUnwindSafe, UnwindSafe};

use serde::Serialize;
use serde::de::DeserializeOwned;

/// A type has this trait if it has all five auto traits.
pub(crate) trait AutoTraits {}
impl<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe> AutoTraits for T {}

/// A type has this trait if serde can both write and read it.
pub(crate) trait Serde {}
impl<T: Serialize + DeserializeOwned> Serde for T {}

macro_rules! implements {
    ($type:ty: $($bound:path),+) => {
        const _: fn() = || {
            fn check<T>() where $(T: $bound),+ {}
            check::<$type>();
        };
    };
}

macro_rules! constant {
    ($name:path: $type:ty) => {
        const _: () = {
            let found = ($name,);
            let _: ($type,) = found;
        };
    };
}

macro_rules! fields {
    ($name:ident { $($field:ident: $type:ty,)+ .. }) => {
        const _: fn(&$name) = |value| {
            $(
                let found = (&value.$field,);
                let _: (&$type,) = found;
            )+
        };
    };
}

macro_rules! variants {
    ($name:ident { $($variant:ident $(($($tuple:tt)+))? $({ $($named:tt)+ })?,)+ .. }) => {
        $(variant!($name::$variant $(($($tuple)+))? $({ $($named)+ })?);)+
        const _: fn(&$name) -> bool = |value| matches!(value, $($name::$variant { .. })|+);
    };
    ($name:ident { $($variant:ident $({ $($named:tt)+ })?),+ }) => {
        $(variant!($name::$variant $({ $($named)+ })?);)+
        const _: fn(&$name) = |($($name::$variant { .. })|+)| ();
    };
}

macro_rules! variant {
    ($name:ident::$variant:ident) => {
        const _: $name = $name::$variant;
    };
    ($name:ident::$variant:ident($($type:ty),+)) => {
        const _: fn($($type),+) -> $name = $name::$variant;
    };
    ($name:ident::$variant:ident { $($field:ident: $type:ty,)+ .. }) => {
        const _: fn(&$name) = |value| {
            if let $name::$variant { $($field,)+ .. } = value {
                $(
                    let found = ($field,);
                    let _: (&$type,) = found;
                )+
            }
        };
    };
    ($name:ident::$variant:ident { $($field:ident: $type:ty),+ }) => {
        variant!($name::$variant { $($field: $type,)+ .. });
        const _: fn($($type),+) -> $name = |$($field),+| $name::$variant { $($field),+ };
    };
}

/// Checks the functions of a module, type or trait. `this` stands for `self`.
macro_rules! functions {
    ($owner:ident {
        $($($word:ident)+ $(<$($lifetime:lifetime)? $($generic:ident: $bound:path)?>)?
            ($($argument:ident: $type:ty),* $(,)?) $(-> $output:ty)?;)+
    }) => {
        $(function!($owner [$($word)+] [$($($lifetime)? $($generic: $bound)?)?] ($($argument: $type),*) $($output)?);)+
    };
}

macro_rules! function {
    ($owner:ident [fn $name:ident] $($rest:tt)+) => { function!($owner $name [] [] $($rest)+); };
    ($owner:ident [const fn $name:ident] $($rest:tt)+) => { function!($owner $name [const] [] $($rest)+); };
    ($owner:ident [async fn $name:ident] $($rest:tt)+) => { function!($owner $name [async] [.await] $($rest)+); };
    ($owner:ident $name:ident [$($word:tt)?] [$($wait:tt)*] [$($generics:tt)*]
        ($($argument:ident: $type:ty),*) $($output:ty)?) => {
        #[allow(dead_code, unused_parens, clippy::let_and_return, clippy::type_complexity)]
        const _: () = {
            $($word)? fn check<$($generics)*>($($argument: $type),*) -> (($($output)?),) {
                let found = ($owner::$name($($argument),*) $($wait)*,);
                found
            }
        };
    };
}
