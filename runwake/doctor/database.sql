-- name: server
-- What any role may know of the server and of itself.
SELECT
    quote_ident(current_user) AS role,
    quote_ident(current_database()) AS database,
    split_part(current_setting('server_version'), ' ', 1) AS version,
    current_setting('server_encoding') AS encoding,
    current_setting('transaction_read_only') = 'on' AS standby,
    has_database_privilege(current_database(), 'TEMPORARY') AS temporary
