SELECT current_schema(),session_user;

-- It reads whole rows, whose columns test_serve_catalog.py compares.
SELECT datname, datallowconn, pg_encoding_to_char(encoding), pg_typeof(pg_database_size(d.oid))
FROM (SELECT db.* FROM pg_catalog.pg_database db WHERE NOT datistemplate) d WHERE datname='shop';

select setting from pg_catalog.pg_settings where name='standard_conforming_strings';

SELECT count(*) FROM (SELECT n.oid,n.*,d.description FROM pg_catalog.pg_namespace n
  LEFT OUTER JOIN pg_catalog.pg_description d ON d.objoid=n.oid AND d.classoid='pg_namespace'::regclass
  WHERE nspname !~ '^pg_' ORDER BY nspname) schemas;

SELECT string_agg(word, ',' ORDER BY word) FROM pg_catalog.pg_get_keywords()
WHERE catcode = 'R' AND word <> ALL ('{all,and,any}'::text[]);

-- Types.
SELECT t.oid,t.typname,c.relkind,format_type(nullif(t.typbasetype, 0), t.typtypmod) AS base,
  t.typinput='pg_catalog.array_in'::regproc AS is_array, t.typreceive, t.typmodin
FROM pg_catalog.pg_type t LEFT OUTER JOIN pg_catalog.pg_type e ON e.oid=t.typelem
LEFT OUTER JOIN pg_catalog.pg_class c ON c.oid=t.typrelid
WHERE (e.typcategory IS NULL OR e.typcategory <> 'C') AND t.oid IN (23, 1009, 1034, 1700) ORDER BY 1;

-- Tables, their sizes and their columns.
SELECT relname, pg_catalog.pg_get_expr(c.relpartbound, c.oid), pg_catalog.pg_get_partkeydef(c.oid),
  pg_catalog.pg_total_relation_size(c.oid) >= pg_catalog.pg_relation_size(c.oid) AS has_sizes
FROM "pg_catalog".pg_class c WHERE c.relnamespace=2200 AND c.relkind not in ('i','I','c') ORDER BY 1;

SELECT attname, pg_catalog.pg_get_expr(def.adbin, def.adrelid, true), note.description, dep.objid
FROM pg_catalog.pg_attribute a INNER JOIN pg_catalog.pg_class c ON (a.attrelid=c.oid)
LEFT OUTER JOIN pg_catalog.pg_attrdef def ON (def.adrelid=c.oid AND def.adnum=a.attnum)
LEFT OUTER JOIN pg_catalog.pg_description note ON (note.objoid=c.oid AND note.objsubid=a.attnum)
LEFT OUTER JOIN pg_depend dep ON dep.refobjid=c.oid AND dep.refobjsubid=a.attnum AND deptype='i'
  AND dep.classid=dep.refclassid
WHERE NOT a.attisdropped AND attnum>0 AND c.relname='customers' ORDER BY a.attnum;

-- Constraints and indexes.
SELECT conname, parent.relname, conkey, confkey,
  case when contype<>'c' then "substring"(pg_get_constraintdef(k.oid), 7) else null end source
FROM pg_catalog.pg_constraint k LEFT OUTER JOIN pg_catalog.pg_class parent ON parent.oid=confrelid
WHERE connamespace=2200 ORDER BY 1;

SELECT c.relname, i.indkey as keys, i.indclass, i.indoption, pg_catalog.pg_get_expr(indexprs, indrelid),
  pg_catalog.pg_relation_size(i.indexrelid) >= 0, pg_catalog.pg_stat_get_numscans(i.indexrelid) >= 0
FROM pg_catalog.pg_index i INNER JOIN pg_catalog.pg_class c ON c.oid=i.indexrelid
WHERE indrelid='"Back Office".lines'::regclass;

-- The folders that are empty.
SELECT (SELECT count(*) FROM pg_catalog.pg_proc p WHERE pronamespace=2200
          AND pg_get_expr(p.proargdefaults, 0) IS NULL) AS functions,
  (SELECT count(*) FROM pg_aggregate a,pg_proc p WHERE p.oid=a.aggfnoid AND pronamespace=2200),
  (SELECT count(*) FROM pg_trigger WHERE NOT tgisinternal AND tgrelid='orders'::regclass),
  (SELECT count(pg_get_ruledef(r.oid)) FROM pg_rewrite r WHERE rulename <> '_RETURN'::name
     AND ev_class='orders'::regclass),
  (SELECT count(*) FROM pg_policies), (SELECT count(*) FROM pg_inherits),
  (SELECT count(*) FROM pg_event_trigger), (SELECT count(*) FROM pg_default_acl),
  (SELECT count(*) FROM pg_foreign_server), (SELECT count(*) FROM pg_foreign_data_wrapper),
  (SELECT count(*) FROM (SELECT unnest(extconfig) oid FROM pg_extension) e
     JOIN pg_class c ON c.oid=e.oid);

-- The server's own objects.
SELECT rolname, rolsuper, description, spcname, pg_tablespace_location(t.oid) loc, amname, collname
FROM pg_catalog.pg_roles r LEFT JOIN pg_catalog.pg_shdescription ON objoid=r.oid,
  pg_tablespace t, pg_am, pg_collation, pg_language
WHERE rolname='lakekey' AND t.oid=1663 AND amname='btree' AND collname='C' AND lanname='internal';

SELECT usename, state FROM pg_catalog.pg_stat_activity WHERE pid=pg_backend_pid();
