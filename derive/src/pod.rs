//! `#[derive(Pod)]` for crates that do not depend on bytemuck.
//!
//! bytemuck's own derive names that crate, unless the type says where else it is. So this one writes a
//! twin of the type that does say so, and has bytemuck check the twin: its `repr`, its fields and its
//! padding. Those are the type's own, which is what makes the `unsafe impl`s here sound.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::{Data, DeriveInput, Error, Result, Visibility, parse_quote};

pub(crate) fn derive(input: DeriveInput) -> Result<TokenStream> {
    let mut twin = input.clone();
    let Data::Struct(data) = &mut twin.data else {
        let why = "only a struct can be `Pod`. An enum without fields can derive `Record`";
        return Err(Error::new(input.ident.span(), why));
    };
    data.fields.iter_mut().for_each(|field| field.attrs.clear());
    twin.ident = format_ident!("__{}Twin", input.ident);
    twin.vis = Visibility::Inherited;
    twin.attrs.retain(|attribute| attribute.path().is_ident("repr"));

    let bytemuck = quote!(::farside::bytemuck);
    let (name, mut generics) = (&input.ident, input.generics.clone());
    for parameter in input.generics.type_params().map(|parameter| &parameter.ident) {
        generics.make_where_clause().predicates.push(parse_quote!(#parameter: #bytemuck::Pod));
    }
    let (parameters, arguments, bounds) = generics.split_for_impl();
    let implement = |name_of_trait| quote!(unsafe impl #parameters #bytemuck::#name_of_trait for #name #arguments #bounds {});
    let zeroable = (!derives_zeroable(&input)).then(|| implement(quote!(Zeroable)));
    let pod = implement(quote!(Pod));
    Ok(quote! {
        const _: () = {
            #[derive(::core::clone::Clone, ::core::marker::Copy, #bytemuck::Pod, #bytemuck::Zeroable)]
            #[bytemuck(crate = "::farside::bytemuck")]
            #[allow(dead_code)]
            #twin
        };
        #zeroable
        #pod
    })
}

/// Whether the type also derives `Zeroable`, as bytemuck's users write. A derive is shown neither its
/// own list nor earlier ones, so those are read from the source.
fn derives_zeroable(input: &DeriveInput) -> bool {
    let later = input.attrs.iter().filter(|attribute| attribute.path().is_ident("derive"));
    let mut attributes = String::from_iter(later.map(|it| it.to_token_stream().to_string()));
    let here = proc_macro::Span::call_site();
    if let Some(source) = here.local_file().and_then(|path| std::fs::read_to_string(path).ok()) {
        let lines =
            Vec::from_iter(source.lines().map(|line| line.split("//").next().unwrap_or("")));
        let (earlier, rest) = lines.split_at(here.line().saturating_sub(1).min(lines.len()));
        let (earlier, rest) = (earlier.join(" "), rest.join(" "));
        let column = rest.char_indices().nth(here.column().saturating_sub(1));
        let (before, after) = rest.split_at(column.map_or(0, |(at, _)| at));
        attributes.extend((earlier + before).rsplit(['{', '}', ';']).next());
        attributes.extend(after.split(']').next());
    }
    attributes.split(|it: char| !it.is_alphanumeric() && it != '_').any(|word| word == "Zeroable")
}
