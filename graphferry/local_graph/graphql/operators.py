"""The operators of `where` and the directions of `order_by`, each with its SQL."""

COMPARISONS = {"_eq": "=", "_neq": "<>", "_gt": ">", "_gte": ">=", "_lt": "<", "_lte": "<="}
MEMBERSHIPS = {"_in": "IN", "_nin": "NOT IN"}
PATTERNS = {"_like": "GLOB", "_nlike": "NOT GLOB", "_ilike": "GLOB", "_nilike": "NOT GLOB"}
DIRECTIONS = {
    "asc": ("ASC", "LAST"),
    "asc_nulls_first": ("ASC", "FIRST"),
    "asc_nulls_last": ("ASC", "LAST"),
    "desc": ("DESC", "FIRST"),
    "desc_nulls_first": ("DESC", "FIRST"),
    "desc_nulls_last": ("DESC", "LAST"),
}
