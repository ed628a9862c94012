-- Members call one function and read their own rows. Readers read all rows. Neither can write to a table.
DO $$
DECLARE
    member text := (SELECT member_role FROM team.setup);
    reader text := (SELECT reader_role FROM team.setup);
    tables text[] := '{developers, stores, hours, copies, daily_sums, daily_model_sums}';
    views text[] := '{token_usage, unlogged_usage, daily_usage, terms}';
    name text;
BEGIN
    FOREACH name IN ARRAY ARRAY[member, reader] LOOP
        IF NOT EXISTS (SELECT FROM pg_roles WHERE rolname = name) THEN
            EXECUTE format('CREATE ROLE %I', name);
        END IF;
    END LOOP;

    -- Anyone may call a new function, and default privileges may have given away more.
    EXECUTE format('REVOKE ALL ON SCHEMA team FROM PUBLIC, %I, %I', member, reader);
    EXECUTE format('REVOKE ALL ON ALL FUNCTIONS IN SCHEMA team FROM PUBLIC, %I, %I', member, reader);
    EXECUTE format('GRANT USAGE ON SCHEMA team TO %I, %I', member, reader);
    EXECUTE format('GRANT EXECUTE ON FUNCTION team.push_v1 TO %I', member);

    -- Grant by name, because a view that an administrator has added might show everyone's rows.
    FOREACH name IN ARRAY ARRAY['setup'] || tables || views LOOP
        EXECUTE format('REVOKE ALL ON team.%I FROM PUBLIC, %I, %I', name, member, reader);
        EXECUTE format('GRANT SELECT ON team.%I TO %I, %I', name, member, reader);
    END LOOP;

    FOREACH name IN ARRAY tables LOOP
        EXECUTE format('ALTER TABLE team.%I ENABLE ROW LEVEL SECURITY', name);
        EXECUTE format('DROP POLICY IF EXISTS own_rows ON team.%I', name);
        EXECUTE format('DROP POLICY IF EXISTS all_rows ON team.%I', name);
        -- A login's name has a collation of its own, with which no index on `developer` would be used.
        EXECUTE format(
            'CREATE POLICY own_rows ON team.%I FOR SELECT TO %I '
            'USING (developer = session_user::text COLLATE "default")',
            name, member);
        EXECUTE format('CREATE POLICY all_rows ON team.%I FOR SELECT TO %I USING (true)', name, reader);
    END LOOP;
END
$$;
